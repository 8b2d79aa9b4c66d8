#!/bin/bash
# A job that was cancelled and requeued may still be requeued after a lost node.
j=$(sbatch --parsable -o /dev/null --wrap 'touch up; sleep 900')
await test -e up
scancel "$j"
await is_out_of_queue "$j"
scontrol requeue "$j"
got=$(scontrol show job "$j" | grep -o 'Requeue=.')
scancel "$j"
assert_equal "$got" 'Requeue=1'
