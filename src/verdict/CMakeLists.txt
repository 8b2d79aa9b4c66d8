muster_library(verdict
  SOURCES verdict.cc
  TESTS verdict_test.cc
  DEPENDS muster_base)
add_subdirectory(log)
