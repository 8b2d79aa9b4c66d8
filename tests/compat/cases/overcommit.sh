#!/bin/bash
# More tasks than CPUs are accepted with --overcommit.
#SBATCH -N1 -n11 --overcommit
got=$(srun hostname | wc -l)
assert_equal "$got" '11'
