#!/bin/bash
# --wait ends the stragglers after the first task exits.
#SBATCH -n2
got=$(srun --wait=1 bash -c '[ $SLURM_PROCID = 0 ] || { sleep 900; echo late; }' 2>/dev/null)
assert_equal "$got" ''
