#!/bin/bash
# sbcast copies a file to every node of the job.
#SBATCH -N2 --ntasks-per-node=1
echo mesh >src."$SLURM_JOB_ID"
sbcast src."$SLURM_JOB_ID" /dev/shm/mesh."$SLURM_JOB_ID"
got=$(srun cat /dev/shm/mesh."$SLURM_JOB_ID" | xargs)
assert_equal "$got" 'mesh mesh'
