target_sources(muster_cli PRIVATE
  associations.cc descriptions.cc layout.cc sacct.cc sacct_fields.cc scancel.cc scontrol.cc
  selection.cc sinfo.cc spelling.cc sprio.cc squeue.cc sstat.cc tasks.cc
  salloc.cc sbatch.cc srun.cc step_launch.cc step_locks.cc)

# Each has a table of fields, over a row type of its own that has the same name in all.
set_source_files_properties(sacct_fields.cc sinfo.cc squeue.cc sstat.cc
  TARGET_DIRECTORY muster_cli PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
