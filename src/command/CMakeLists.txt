muster_library(command
  SOURCES
    allocation.cc console.cc dispatch.cc launch_options.cc options.cc session.cc shim.cc submit.cc
    help/completion.cc help/help.cc help/manual.cc
  TESTS help/help_test.cc
  DEPENDS muster_launch)
