muster_program(launch-simulation SOURCES launch_simulation.cc DEPENDS muster_launch_simulation)
muster_program(scheduling-pass SOURCES scheduling_pass.cc DEPENDS muster_schedule)
set_target_properties(launch-simulation scheduling-pass PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
