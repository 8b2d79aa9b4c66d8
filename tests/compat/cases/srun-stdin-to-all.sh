#!/bin/bash
# Every task reads the line sent to srun's input.
#SBATCH -n3
got=$(echo plum | srun bash -c 'read -t 3 w; echo ${w:-nothing}' | xargs)
assert_equal "$got" 'plum plum plum'
