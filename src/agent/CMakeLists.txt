muster_library(agent
  SOURCES
    agent.cc assign.cc attempt_file.cc blocked.cc cgroup_tree.cc cgroups.cc devices.cc hardware.cc
    keepers.cc node_memory.cc old_keeper.cc settings_store.cc shutdown.cc uplink.cc witness.cc
    checkpoint/core_file.cc checkpoint/criu.cc checkpoint/images.cc checkpoint/written_files.cc
    checks/check_states.cc checks/health_reporter.cc checks/monitor.cc checks/node_pace.cc
    checks/real_system.cc
    keeper/as_user.cc keeper/call_server.cc keeper/commands.cc keeper/ending.cc keeper/hook.cc
    keeper/checkpointer.cc keeper/checkpoints.cc
    keeper/job_calls.cc keeper/job_limits.cc keeper/keeper.cc keeper/lease_watch.cc
    keeper/lifecycle.cc keeper/memory_watch.cc keeper/meter_process.cc keeper/pace.cc
    keeper/private_ipc.cc keeper/private_tmp.cc keeper/probes.cc keeper/script_files.cc
    keeper/signals.cc keeper/steps.cc keeper/tmpdir.cc keeper/usage_watch.cc keeper/variables.cc
    login/admission.cc
    meter/census.cc
  TESTS
    assign_test.cc cgroups_test.cc checks/node_pace_test.cc keeper/job_limits_test.cc
    keeper/lifecycle_test.cc keeper/memory_watch_test.cc keeper/signals_test.cc
    keeper/checkpointer_test.cc
    checkpoint/checkpoint_test.cc login/admission_test.cc meter/census_test.cc
  DEPENDS muster_config muster_store)

muster_program(muster-keeper SOURCES keeper/main.cc DEPENDS muster_agent)
muster_program(muster-meter
  SOURCES
    meter/cpu_speed.cc meter/gpu_watch.cc meter/main.cc meter/meter.cc meter/probing.cc
    meter/task_watch.cc
  DEPENDS muster_agent ${CMAKE_DL_LIBS})
muster_program(muster-checkpoint
  SOURCES checkpoint/main.cc checkpoint/namespaces.cc checkpoint/saving.cc
  DEPENDS muster_agent)
muster_freestanding_module(muster-criu checkpoint/criu_shim.cc)
muster_program(muster-login SOURCES login/main.cc DEPENDS muster_agent muster_client)

muster_freestanding_module(pam_muster login/pam_muster.cc)
set_target_properties(pam_muster PROPERTIES PREFIX "")
target_link_libraries(pam_muster PRIVATE ${PAM_LIBRARY})
