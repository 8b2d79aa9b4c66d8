#!/bin/bash
# Two bound steps that run side by side are pinned to different cores.
#SBATCH -N1 -n2
got=$(for _ in 1 2; do srun --exact -n1 --cpu-bind=cores bash -c 'grep Cpus_allowed_list /proc/self/status | cut -f2; meet 2' & done | sort -u | wc -l)
assert_equal "$got" '2'
