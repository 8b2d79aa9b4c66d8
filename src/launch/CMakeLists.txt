muster_library(launch
  SOURCES
    bootstrap/bootstrap.cc bootstrap/calls.cc bootstrap/pbsdsh.cc bootstrap/remote_shell.cc
    bootstrap/own_agent.cc bootstrap/srun.cc
    site/enclosing_job.cc site/muster_job.cc site/pbs_job.cc site/slurm_job.cc
    pool/group.cc pool/host_pool.cc pool/roll_call.cc pool/roll_call_events.cc pool/selection.cc
    control.cc exchange.cc hang_watch.cc incarnation.cc input_source.cc labeller.cc leader.cc
    name_service.cc output_sink.cc output_tails.cc plan.cc restart.cc run.cc run_recorder.cc
    sampler.cc spawner.cc torch.cc where_is.cc worlds.cc
  TESTS
    pool/group_test.cc pool/roll_call_test.cc
    exchange_test.cc labeller_test.cc name_service_test.cc restart_test.cc run_recorder_test.cc
    torch_test.cc worlds_test.cc
  DEPENDS muster_shepherd muster_client muster_verdict_log)

muster_library(launch_simulation
  SOURCES simulation/simulation.cc
  TESTS simulation/simulation_test.cc
  DEPENDS muster_launch)
