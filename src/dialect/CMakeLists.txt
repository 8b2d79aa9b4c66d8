muster_library(dialect
  SOURCES
    directives.cc flags.cc job_variables.cc pbs_options.cc pbs_resources.cc request.cc
    slurm_batch.cc slurm_binding.cc slurm_options.cc slurm_values.cc pyxis_options.cc
  TESTS flags_test.cc pbs_test.cc slurm_binding_test.cc slurm_test.cc
  DEPENDS muster_model muster_os)
