#!/bin/bash
# With --hint=nomultithread each task is pinned to a core of its own.
#SBATCH -N1 -n2
got=$(srun --hint=nomultithread bash -c 'grep Cpus_allowed_list /proc/self/status | cut -f2' | sort | xargs)
assert_equal "$got" '0 1'
