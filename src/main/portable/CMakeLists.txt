# Only the tarball has it, so it is not a muster_program.
add_executable(starter starter.cc)
target_compile_options(starter PRIVATE -fno-sanitize=all -fno-exceptions)
set_target_properties(starter PROPERTIES
  LINK_OPTIONS "-Wl,--as-needed" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/portable)
