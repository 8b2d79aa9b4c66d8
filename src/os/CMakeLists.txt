muster_library(os
  SOURCES
    children.cc command.cc cpus.cc event_loop.cc fd.cc files.cc fresh_files.cc leftovers.cc
    limits.cc limits_conf.cc local_socket.cc log.cc main_process.cc network.cc
    process.cc process_table.cc scratch.cc self.cc shims.cc signal_watch.cc time_zones.cc users.cc
    container_signals.cc
  TESTS
    children_test.cc command_test.cc event_loop_test.cc files_test.cc fresh_files_test.cc
    limits_conf_test.cc network_test.cc process_table_test.cc time_zones_test.cc
  DEPENDS muster_base Threads::Threads)
target_include_directories(muster_os SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
set_source_files_properties(event_loop.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # Asio
