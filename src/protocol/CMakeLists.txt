muster_library(protocol
  SOURCES agent_messages.cc calls.cc capabilities.cc client_listener.cc folded_allocation.cc
    keeper_calls.cc keeper_link.cc lease.cc
  TESTS folded_allocation_test.cc frame_test.cc lease_test.cc
  DEPENDS muster_wire muster_schedule muster_health)
target_compile_definitions(muster_protocol PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")
