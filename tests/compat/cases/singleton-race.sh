#!/bin/bash
# Of singleton jobs submitted at the same moment, one runs at a time.
for round in 1 2 3; do
  for _ in 1 2 3 4 5 6; do sbatch -Q -o /dev/null -J only$round.$$ -d singleton --wrap "touch up$round; sleep 900" & done
  wait
done
for round in 1 2 3; do await test -e up$round; done
got=$(squeue -h -t R -n only1.$$,only2.$$,only3.$$ | wc -l)
scancel -u "$(id -un)"
assert_equal "$got" '3'
