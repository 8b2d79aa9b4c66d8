#!/bin/bash
# Ten chunks of one CPU fit on four nodes of eight, by the PBS Pro manual (no reference here).
echo 'wc -l <$PBS_NODEFILE' | qsub -W block=true -j oe -o "$PWD/chunks.$$" -l select=10:ncpus=1 >/dev/null
got=$(cat chunks.$$)
assert_equal "$got" '10'
