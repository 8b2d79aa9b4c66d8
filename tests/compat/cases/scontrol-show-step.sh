#!/bin/bash
# scontrol shows a running step.
#SBATCH -n2
srun -n1 meet 2 &
await sh -c "scontrol show step $SLURM_JOB_ID.0 >/dev/null"
got=$(scontrol show step "$SLURM_JOB_ID".0 | grep -c State=RUNNING)
meet 2
wait
assert_equal "$got" '1'
