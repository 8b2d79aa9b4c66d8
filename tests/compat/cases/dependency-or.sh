#!/bin/bash
# A job that needs either of two runs when one succeeds.
a=$(sbatch --parsable -o /dev/null --wrap false)
b=$(sbatch --parsable -o /dev/null --wrap true)
sbatch -Q -W -o /dev/null -d "afterok:$a?afterok:$b" --wrap "touch either.$a"
assert_equal "$(echo either.*)" "either.$a"
