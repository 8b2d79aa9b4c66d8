target_sources(muster_cli PRIVATE
  salloc.cc sbatch.cc srun.cc step_launch.cc step_locks.cc)
