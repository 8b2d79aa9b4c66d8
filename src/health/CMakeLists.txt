muster_library(health
  SOURCES
    checks.cc devices.cc gpus.cc heat.cc memory.cc mounts.cc reliability.cc software.cc system.cc
  TESTS checks_test.cc reliability_test.cc
  DEPENDS muster_verdict)
