#!/bin/bash
# In a one-node step SLURM_NODELIST is still the job's, so all agree on the first host.
#SBATCH -N2 --ntasks-per-node=1 -w n[1-2]
got=$(srun -N1 -n1 -w n2 printenv SLURM_NODELIST)
assert_equal "$got" 'n[1-2]'
