#!/bin/bash
# A range of nodes grows until the tasks fit.
#SBATCH -N 1-3 -n 18
got=$SLURM_JOB_NUM_NODES
assert_equal "$got" '3'
