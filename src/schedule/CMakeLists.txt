muster_library(schedule
  SOURCES backfill.cc machine.cc placement.cc queue.cc
  TESTS backfill_test.cc placement_test.cc
  DEPENDS muster_request)
