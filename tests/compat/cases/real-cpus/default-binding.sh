#!/bin/bash
# Plain srun and mpirun give each rank a core of its own, as Slurm and Open MPI do.
#SBATCH -N1 -n2
got=$(for launcher in srun mpirun; do $launcher grep Cpus_allowed_list /proc/self/status | cut -f2 | sort; done | xargs)
assert_equal "$got" '0 1 0 1'
