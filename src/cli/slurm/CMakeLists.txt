target_sources(muster_cli PRIVATE
  associations.cc descriptions.cc layout.cc sacct.cc sacct_fields.cc scancel.cc scontrol.cc
  selection.cc sinfo.cc spelling.cc squeue.cc sstat.cc tasks.cc
  salloc.cc sbatch.cc srun.cc step_launch.cc step_locks.cc)
