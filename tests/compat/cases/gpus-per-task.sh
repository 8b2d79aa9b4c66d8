#!/bin/bash
# Each of three tasks sees one GPU, and a different one.
#SBATCH -N1 -n3 --gpus-per-task=1
got=$(srun bash -c 'echo "$SLURM_PROCID=$CUDA_VISIBLE_DEVICES"' | sort | xargs)
assert_equal "$got" '0=0 1=1 2=2'
