muster_library(protocol
  SOURCES agent_messages.cc calls.cc capabilities.cc client_listener.cc
  TESTS frame_test.cc
  DEPENDS muster_wire muster_schedule muster_health)
