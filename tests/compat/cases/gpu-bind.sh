#!/bin/bash
# --gpu-bind gives task 0 the second GPU and task 1 the first.
#SBATCH -N1 -n2 --gres=gpu:2
got=$(srun --gpu-bind=map_gpu:1,0 bash -c 'echo "$SLURM_PROCID=$CUDA_VISIBLE_DEVICES"' | sort | xargs)
assert_equal "$got" '0=1 1=0'
