muster_library(model
  SOURCES
    checkpoint.cc
    attempt.cc hosts.cc job.cc job_event.cc placement.cc profile.cc rank_file.cc script_end.cc
    spec.cc spec_change.cc spec_text.cc state_machine.cc usage.cc usage_advice.cc variables.cc
    verdict.cc container.cc
  TESTS
    hosts_test.cc placement_test.cc rank_file_test.cc spec_test.cc state_machine_test.cc
    usage_test.cc variables_test.cc container_test.cc
  DEPENDS muster_resource muster_os)
