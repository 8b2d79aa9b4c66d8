muster_library(store
  SOURCES database.cc job_tables.cc queue_files.cc store.cc tables.cc
    format_1/migration.cc format_1/records.cc
  TESTS store_test.cc
  DEPENDS muster_wire muster_schedule muster_health)
target_link_libraries(muster_store PRIVATE ${SQLITE_ARCHIVE} ${CMAKE_DL_LIBS})
