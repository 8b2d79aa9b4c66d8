muster_library(client
  SOURCES api.cc client.cc location.cc
  DEPENDS muster_store)
