#!/bin/bash
# The job's --distribution is the default of its steps.
#SBATCH -N2 --ntasks-per-node=2 -w n[1-2] --distribution=cyclic
got=$(srun bash -c 'echo "$SLURM_PROCID=$(hostname)"' | sort | xargs)
assert_equal "$got" '0=n1 1=n2 2=n1 3=n2'
