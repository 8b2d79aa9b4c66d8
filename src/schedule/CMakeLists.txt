muster_library(schedule
  SOURCES
    accounting.cc accounts.cc calendar.cc forecast.cc free_capacity.cc machine.cc misfit.cc
    months.cc node_choice.cc placement.cc planner.cc policy.cc queue.cc rescue.cc scheduler.cc
    shape.cc suspension.cc tenants.cc timetable.cc walk.cc workload.cc
    extension.cc steps/multi_prog.cc steps/step_layout.cc steps/step_scheduler.cc
  TESTS
    accounting_test.cc invariants_test.cc placement_test.cc scheduler_test.cc suspension_test.cc timetable_test.cc
    workload_test.cc steps/step_scheduler_test.cc
  DEPENDS muster_dialect)
