#!/bin/bash
# srun -v reports the step that it launches.
#SBATCH -n1
got=$(srun -v true 2>&1 | grep -c "launching StepId=$SLURM_JOB_ID.0")
assert_equal "$got" '1'
