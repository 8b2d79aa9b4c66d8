muster_library(request
  SOURCES binding.cc hosts.cc job.cc job_text.cc placement.cc variables.cc
  TESTS binding_test.cc hosts_test.cc job_test.cc placement_test.cc variables_test.cc
  DEPENDS muster_base)
