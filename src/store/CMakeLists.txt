muster_library(store
  SOURCES records.cc store.cc
  TESTS store_test.cc
  DEPENDS muster_wire muster_schedule muster_health)
target_link_libraries(muster_store PRIVATE ${SQLITE_ARCHIVE} ${CMAKE_DL_LIBS})
