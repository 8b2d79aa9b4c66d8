#!/bin/bash
# Ranks follow the lines of the host file, as under Hydra.
#SBATCH -N2 --ntasks-per-node=2 -w n[1-2]
printf "%s\n" n1 n2 n2 n1 >hosts."$SLURM_JOB_ID"
got=$(mpiexec -f hosts."$SLURM_JOB_ID" -n 4 bash -c 'echo "$PMI_RANK=$(hostname)"' | sort | xargs)
assert_equal "$got" '0=n1 1=n2 2=n2 3=n1'
