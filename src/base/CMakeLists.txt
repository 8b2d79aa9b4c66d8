muster_library(base
  SOURCES
    error.cc fmt_library.cc host_list.cc instant.cc json.cc mount_table.cc signals.cc text.cc
    time_zone.cc units.cc
  TESTS
    host_list_test.cc instant_test.cc json_test.cc mount_table_test.cc text_test.cc units_test.cc
  DEPENDS tl::expected)
target_link_libraries(muster_base PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(muster_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(fmt_library.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
