muster_library(agent
  SOURCES
    agent.cc attempt_file.cc cgroups.cc hardware.cc keepers.cc node_memory.cc old_keeper.cc uplink.cc
    witness.cc
    checks/check_states.cc checks/health_reporter.cc checks/monitor.cc checks/real_system.cc
    keeper/as_user.cc keeper/call_server.cc keeper/commands.cc keeper/ending.cc keeper/hook.cc
    keeper/job_calls.cc keeper/keeper.cc keeper/lease_watch.cc keeper/pace.cc
    keeper/private_tmp.cc keeper/script_files.cc keeper/signals.cc
    keeper/steps.cc keeper/tmpdir.cc keeper/variables.cc
  TESTS cgroups_test.cc
  DEPENDS muster_config muster_store)

muster_program(muster-keeper SOURCES keeper/main.cc DEPENDS muster_agent)
