#!/bin/bash
# A shortened mail type, which Slurm takes, is accepted.
#SBATCH --mail-type=FAIL,REQUE
got=ran
assert_equal "$got" 'ran'
