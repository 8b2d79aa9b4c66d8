#!/bin/bash
# Both programs of a colon step run; at least, the colon is not passed on as an argument.
#SBATCH -N2 --ntasks-per-node=2
got=$(srun -N1 -n1 echo river : -N1 -n2 echo lake | sort | xargs)
assert_equal "$got" 'lake lake river'
