#!/bin/bash
# The signal before the time limit reaches the tasks on every node, once.
#SBATCH -N2 --ntasks-per-node=2 -t 1 --signal=USR1@55
task='trap "echo \$SLURM_PROCID; warned=1" USR1; until [ "$warned" ]; do sleep .1 & wait; done; meet 4'
got=$(srun bash -c "$task" | sort | xargs)
assert_equal "$got" '0 1 2 3'
