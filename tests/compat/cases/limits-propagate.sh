#!/bin/bash
# The job gets the submitter's soft limits.
ulimit -S -s 65536
sbatch -Q -W -o stack.$$ --wrap 'ulimit -s'
got=$(cat stack.$$)
assert_equal "$got" '65536'
