muster_library(farm
  SOURCES
    journal/journal.cc journal/reading.cc journal/records.cc journal/show.cc journal/writer.cc
    list/command_template.cc list/load.cc list/needs.cc list/shell_line.cc list/table.cc
    list/task_list.cc
    schedule/allocation_policy.cc schedule/probation.cc schedule/scheduler.cc
    workers/allocation_provider.cc workers/batch_system.cc workers/host_list_provider.cc
    workers/provider.cc workers/site_commands.cc
    console.cc failures.cc io_thread.cc leader.cc output_files.cc progress.cc summary.cc
    task_results.cc
  TESTS
    journal/records_test.cc list/command_template_test.cc list/table_test.cc list/task_list_test.cc
    schedule/allocation_policy_test.cc schedule/scheduler_test.cc
    progress_test.cc
  DEPENDS muster_launch)
target_link_libraries(muster_farm PRIVATE ${ZLIB_ARCHIVE})
