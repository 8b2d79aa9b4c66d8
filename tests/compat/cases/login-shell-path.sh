#!/bin/bash -l
# A script that starts a login shell still finds this cluster's srun.
#SBATCH -N2 --ntasks-per-node=1
got=$(srun hostname | sort -u | wc -l)
"$HELPERS/assert_equal" "$got" '2'
