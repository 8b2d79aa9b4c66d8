#!/bin/bash
# The folder for the output is made, as Slurm has done since 23.02 (22.05 fails too).
sbatch -Q -W -o "runs.$$/%j/log" --wrap 'echo here'
got=$(cat runs.$$/*/log)
assert_equal "$got" 'here'
