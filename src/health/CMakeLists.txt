muster_library(health
  SOURCES
    checks.cc devices.cc gpus.cc heat.cc host_setup.cc memory.cc mounts.cc reliability.cc software.cc
    space.cc system.cc
  TESTS checks_test.cc host_setup_test.cc mounts_test.cc reliability_test.cc
  DEPENDS muster_os muster_verdict)
