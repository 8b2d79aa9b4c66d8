#!/bin/bash
# mpirun's ranks keep the job's own variables, and the site's, on every node.
#SBATCH -N2 --ntasks-per-node=1 -c2
export SLURM_TMPDIR=/scratch/j
got=$(mpirun sh -c 'echo $SLURM_JOB_ID:$SLURM_SUBMIT_DIR:$SLURM_CPUS_PER_TASK:$SLURM_TMPDIR' | uniq -c | xargs)
assert_equal "$got" "2 $SLURM_JOB_ID:$SLURM_SUBMIT_DIR:2:/scratch/j"
