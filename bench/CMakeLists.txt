muster_program(launch-simulation SOURCES launch_simulation.cc DEPENDS muster_launch_simulation)
set_target_properties(launch-simulation PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
