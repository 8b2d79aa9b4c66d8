#!/bin/bash
# -w names a node that must be included, and the rest are chosen.
#SBATCH -N3 -w n4
got="$SLURM_JOB_NUM_NODES $(scontrol show hostnames | grep -cx n4)"
assert_equal "$got" '3 1'
