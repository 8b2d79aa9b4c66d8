#!/bin/bash
# srun obeys SLURM_KILL_BAD_EXIT, as it does -K.
#SBATCH -n2
export SLURM_KILL_BAD_EXIT=1
got=$(srun bash -c '[ $SLURM_PROCID = 1 ] && exit 5; sleep 900; echo survived' 2>/dev/null)
assert_equal "$got" ''
