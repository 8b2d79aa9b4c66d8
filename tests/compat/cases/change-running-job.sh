#!/bin/bash
# The owner of a running job can lower its time limit.
#SBATCH -t 30
scontrol update JobId="$SLURM_JOB_ID" TimeLimit=12
got=$(squeue -h -j "$SLURM_JOB_ID" -o %l)
assert_equal "$got" '12:00'
