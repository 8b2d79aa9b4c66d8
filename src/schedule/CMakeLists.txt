muster_library(schedule
  SOURCES
    accounts.cc calendar.cc forecast.cc machine.cc placement.cc planner.cc policy.cc queue.cc
    rescue.cc scheduler.cc standings.cc timetable.cc vacancies.cc walk.cc
  TESTS invariants_test.cc placement_test.cc scheduler_test.cc timetable_test.cc
  DEPENDS muster_request)
