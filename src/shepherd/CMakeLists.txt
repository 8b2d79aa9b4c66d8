muster_library(shepherd
  SOURCES
    child_calls.cc
    cleanup.cc dialer.cc guard.cc host_check.cc line_buffer.cc memory_group.cc memory_kills.cc
    pinning.cc program_check.cc rank_environment.cc rank_files.cc rank_input.cc rank_output.cc
    rank_places.cc ranks.cc shared_memory.cc shepherd.cc task_prolog.cc torch.cc uplink.cc
    container/apptainer.cc container/entry.cc
    pmi/framing.cc pmi/process_mapping.cc pmi/server.cc pmi/server_pmi2.cc pmi/sockets.cc pmi/store.cc
    pmix/gateway.cc
    stacks/observer.cc
    tasks/resources.cc tasks/task_pipes.cc tasks/tasks.cc
  TESTS
    dialer_test.cc line_buffer_test.cc memory_group_test.cc pinning_test.cc
    container/apptainer_test.cc
    pmi/process_mapping_test.cc pmi/server_test.cc pmi/server_pmi2_test.cc
  DEPENDS muster_wire)
# The gateway needs the PMIx version from its header, and nothing from its library.
target_include_directories(muster_shepherd SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})

muster_program(muster-shepherd SOURCES main.cc DEPENDS muster_shepherd)

# The shepherd's helpers. Each holds a library that the shepherd must be able to run without.
muster_program(muster-pmix
  SOURCES pmix/listener_hooks.cc pmix/main.cc pmix/requests.cc pmix/server.cc pmix/worlds.cc
  DEPENDS muster_wire PkgConfig::PMIX)
muster_program(muster-stack
  SOURCES
    stacks/looks.cc stacks/main.cc stacks/progress.cc stacks/python_frames.cc
    stacks/tracee.cc stacks/unwinder.cc stacks/workers.cc
  DEPENDS muster_wire PkgConfig::LIBDW)
muster_program(muster-topology
  SOURCES topology/find_gpus.cc topology/main.cc
  DEPENDS muster_wire PkgConfig::HWLOC ${CMAKE_DL_LIBS})

# It takes on a rank's addresses, and so lies far from those that programs and libraries get.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_executable(muster-traceback stacks/traceback.cc)
  target_include_directories(muster-traceback PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(muster-traceback PRIVATE
    -fPIE -fno-sanitize=all -fno-exceptions -fno-stack-protector)
  set_target_properties(muster-traceback PROPERTIES
    LINK_OPTIONS "-nostdlib;-static;-Wl,--no-relax;-Wl,-Ttext-segment=0x3a0000000000")
  install(TARGETS muster-traceback DESTINATION ${MUSTER_PROGRAMS_DIR})
endif()

# Preloaded into ranks.
muster_freestanding_module(muster-watch stacks/watch.cc)
