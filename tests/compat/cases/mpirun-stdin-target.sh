#!/bin/bash
# --stdin 1 sends the input to rank 1.
#SBATCH -N1 -n2
got=$(echo fig | mpirun -np 2 --stdin 1 bash -c 'read -t 2 w && echo $OMPI_COMM_WORLD_RANK=$w; true')
assert_equal "$got" '1=fig'
