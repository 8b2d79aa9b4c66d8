muster_library(cli
  SOURCES
    options.cc
  DEPENDS
    muster_verdict)

add_subdirectory(why)

muster_program(muster SOURCES main.cc DEPENDS muster_cli)
target_compile_definitions(muster PRIVATE MUSTER_VERSION="${PROJECT_VERSION}")
