#!/bin/bash
# A step's row in sacct has its own MaxRSS, however short the step was.
j=$(sbatch --parsable -W -o /dev/null --mem=300M \
  --wrap 'srun /usr/bin/python3 -c "b = bytearray(b\"x\") * (80 << 20)"; srun true')
got=$(sacct -nP -j "$j.0,$j.1" -o JobID,MaxRSS | awk -F '|' '/\./ { print int($2 / 81920) }' | xargs)
assert_equal "$got" '1 0'
