#!/bin/bash
# Map_cpu pins task 0 to CPU 1 and task 1 to CPU 0.
#SBATCH -N1 -n2
got=$(srun --cpu-bind=map_cpu:1,0 bash -c 'echo $SLURM_PROCID=$(grep Cpus_allowed_list /proc/self/status | cut -f2)' | sort | xargs)
assert_equal "$got" '0=1 1=0'
