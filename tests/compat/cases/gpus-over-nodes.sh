#!/bin/bash
# Twelve GPUs with no -N are spread over three nodes of four.
#SBATCH --gpus=12
got=$SLURM_JOB_NUM_NODES
assert_equal "$got" '3'
