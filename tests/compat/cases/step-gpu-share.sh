#!/bin/bash
# Two steps that run side by side get different GPUs.
#SBATCH -N1 -n2 --gpus=2
got=$(for _ in a b; do srun --exact -n1 --gpus=1 bash -c 'echo $CUDA_VISIBLE_DEVICES; meet 2' & done | sort | xargs)
assert_equal "$got" '0 1'
