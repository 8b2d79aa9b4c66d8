#!/bin/bash
# srun --input feeds the file to the task.
#SBATCH -n1
echo quince >in."$SLURM_JOB_ID"
got=$(srun --input=in."$SLURM_JOB_ID" cat)
assert_equal "$got" 'quince'
