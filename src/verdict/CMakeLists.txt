muster_library(verdict
  SOURCES judge_hang.cc judge_roll_call.cc judge_run.cc stacks.cc suspicion.cc verdict.cc
  TESTS verdict_test.cc
  DEPENDS muster_base)
