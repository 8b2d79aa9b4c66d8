#!/bin/bash
# With all of Slurm's GPU variables set, each task is shown one GPU of its own.
export CUDA_VISIBLE_DEVICES=0,1 ROCR_VISIBLE_DEVICES=0,1 ZE_AFFINITY_MASK=0,1
got=$(muster farm -j 2 --gpus 1 --range 1-2 'meet 2; echo $CUDA_VISIBLE_DEVICES # {}' 2>/dev/null | sort | xargs)
assert_equal "$got" '0 1'
