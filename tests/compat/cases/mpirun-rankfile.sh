#!/bin/bash
# A rank file places rank 0 on the second node.
#SBATCH -N2 --ntasks-per-node=1 -w n[1-2]
printf 'rank 0=n2 slot=0\nrank 1=n1 slot=0\n' >ranks."$SLURM_JOB_ID"
got=$(mpirun -np 2 --rankfile ranks."$SLURM_JOB_ID" bash -c 'echo $OMPI_COMM_WORLD_RANK=$(hostname)' | sort | xargs)
assert_equal "$got" '0=n2 1=n1'
