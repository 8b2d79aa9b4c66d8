#!/bin/bash
# The binding flags of HPE PALS are taken or warned about, and four ranks run (no reference here).
#SBATCH -N2 --ntasks-per-node=2 -c2
got=$(mpiexec -n 4 --ppn 2 --depth=2 --cpu-bind depth hostname | wc -l)
assert_equal "$got" '4'
