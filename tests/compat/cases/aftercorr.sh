#!/bin/bash
# Element 2 of the second array runs although element 1 of the first failed.
a=$(sbatch --parsable -o /dev/null -a 1-2 --wrap 'test $SLURM_ARRAY_TASK_ID = 2')
b=$(sbatch --parsable -o /dev/null -a 1-2 --kill-on-invalid-dep=yes -d aftercorr:"$a" --wrap "touch ran.$a.\$SLURM_ARRAY_TASK_ID")
await is_out_of_queue "$b"
got=$(echo ran."$a".* | cut -d. -f3-)
assert_equal "$got" '2'
