muster_library(farm
  SOURCES
    crew/allocation_crew.cc crew/batch_system.cc crew/host_crew.cc crew/join.cc
    crew/site_commands.cc
    journal/journal.cc journal/reading.cc journal/records.cc journal/scribe.cc journal/show.cc
    list/command_template.cc list/load.cc list/needs.cc list/shell_line.cc list/table.cc
    list/task_list.cc
    schedule/allocation_policy.cc schedule/scheduler.cc schedule/trials.cc
    console.cc errands.cc failures.cc leader.cc outcomes.cc progress.cc summary.cc
  TESTS
    journal/records_test.cc list/command_template_test.cc list/table_test.cc list/task_list_test.cc
    schedule/allocation_policy_test.cc schedule/scheduler_test.cc
    progress_test.cc
  DEPENDS muster_launch)
target_link_libraries(muster_farm PRIVATE ${ZLIB_ARCHIVE})
