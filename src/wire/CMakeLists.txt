muster_library(wire
  SOURCES
    backlog.cc codec.cc downlinks.cc host_hardware.cc link.cc liveness.cc messages.cc
    mpi_messages.cc pairs.cc stream.cc ticket.cc tls.cc untagged.cc
  TESTS backlog_test.cc codec_test.cc link_test.cc liveness_test.cc pairs_test.cc
  DEPENDS muster_os muster_verdict)
target_link_libraries(muster_wire PRIVATE OpenSSL::SSL)
target_include_directories(muster_wire SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIR})
target_compile_definitions(muster_wire PRIVATE MSGPACK_NO_BOOST)
