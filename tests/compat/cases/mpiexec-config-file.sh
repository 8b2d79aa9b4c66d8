#!/bin/bash
# The programs listed in a -configfile run, as under Hydra.
#SBATCH -N1 -n3
printf -- '-n 1 echo boss\n-n 2 echo hand\n' >plan."$SLURM_JOB_ID"
got=$(mpiexec -configfile plan."$SLURM_JOB_ID" | sort | xargs)
assert_equal "$got" 'boss hand hand'
