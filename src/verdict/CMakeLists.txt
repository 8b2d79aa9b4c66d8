muster_library(verdict
  SOURCES
    frames.cc judge_hang.cc judge_job.cc judge_rank.cc judge_roll_call.cc judge_run.cc
    python_stack.cc reading.cc speaker.cc stacks.cc suspicion.cc verdict.cc
    slow/assessment.cc slow/starving.cc slow/tasks.cc slow/waiting.cc
  TESTS
    frames_test.cc judge_test.cc python_stack_test.cc stacks_test.cc verdict_test.cc
    slow/assessment_test.cc
  DEPENDS muster_model)
add_subdirectory(log)
