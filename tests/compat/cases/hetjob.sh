#!/bin/bash
# A job of two components is accepted and runs.
#SBATCH -n1 -c2
#SBATCH hetjob
#SBATCH -n2
got=$SLURM_HET_SIZE
assert_equal "$got" '2'
