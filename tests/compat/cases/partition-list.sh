#!/bin/bash
# The job runs in whichever listed partition can hold it.
#SBATCH -p debug,main -N4
got=$SLURM_JOB_PARTITION
assert_equal "$got" 'main'
