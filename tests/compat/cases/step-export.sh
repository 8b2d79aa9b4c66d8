#!/bin/bash
# --export=NONE keeps the variable from the step.
#SBATCH -n1
export FLAVOUR=mint
got=$(srun --export=NONE /usr/bin/printenv FLAVOUR 2>/dev/null)
assert_equal "$got" ''
