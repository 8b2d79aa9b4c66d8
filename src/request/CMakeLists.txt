muster_library(request
  SOURCES
    binding.cc hosts.cc job.cc job_text.cc placement.cc variables.cc workload.cc
    dialect/directives.cc dialect/flags.cc dialect/job_variables.cc dialect/order.cc
    dialect/pbs_options.cc dialect/pbs_resources.cc dialect/slurm_batch.cc dialect/slurm_options.cc
    dialect/slurm_values.cc dialect/step.cc
  TESTS
    dialect/flags_test.cc dialect/pbs_test.cc dialect/slurm_test.cc dialect/step_test.cc
    binding_test.cc hosts_test.cc job_test.cc placement_test.cc variables_test.cc workload_test.cc
  DEPENDS muster_base)
