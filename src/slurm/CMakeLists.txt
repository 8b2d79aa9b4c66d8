muster_library(slurm
  SOURCES
    associations.cc descriptions.cc layout.cc refusals.cc sacct.cc sacct_fields.cc salloc.cc sbatch.cc
    scancel.cc scontrol.cc seff.cc selection.cc sinfo.cc spelling.cc sprio.cc squeue.cc test_only.cc
    json.cc sacct_json.cc sdiag.cc
    reports/ledger.cc reports/request.cc reports/sreport.cc reports/tables.cc
    steps/broadcast.cc steps/srun.cc steps/sstat.cc steps/step_launch.cc steps/step_options.cc
    steps/tasks.cc
  TESTS layout_test.cc
  DEPENDS muster_command)

# Each has a table of fields, over a row type of its own that has the same name in all.
set_source_files_properties(sacct_fields.cc sinfo.cc squeue.cc steps/sstat.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
