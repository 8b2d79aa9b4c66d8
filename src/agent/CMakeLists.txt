muster_library(agent
  SOURCES
    agent.cc cgroups.cc hardware.cc keepers.cc run_file.cc uplink.cc
    checks/lookout.cc checks/memories.cc checks/monitor.cc checks/real_system.cc
    keeper/as_user.cc keeper/hook.cc keeper/keeper.cc keeper/pace.cc keeper/private_tmp.cc
    keeper/script_files.cc keeper/steps.cc keeper/tmpdir.cc keeper/variables.cc
  TESTS cgroups_test.cc
  DEPENDS muster_controller ${CMAKE_DL_LIBS})

muster_program(muster-keeper SOURCES keeper/main.cc DEPENDS muster_agent)
