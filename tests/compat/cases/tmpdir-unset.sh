#!/bin/bash
# TMPDIR names a folder, so "$TMPDIR/x" is not /x.
#SBATCH -n1
[ -d "$TMPDIR" ] && got=folder || got=missing
assert_equal "$got" 'folder'
