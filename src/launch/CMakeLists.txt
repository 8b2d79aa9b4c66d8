muster_library(launch
  SOURCES
    bootstrap/bootstrap.cc bootstrap/calls.cc bootstrap/pbsdsh.cc bootstrap/remote_shell.cc
    bootstrap/own_agent.cc bootstrap/srun.cc
    site/enclosing_job.cc site/muster_job.cc site/pbs_job.cc site/slurm_job.cc
    attempt.cc control.cc exchange.cc fleet.cc hang_watch.cc input_source.cc labeller.cc leader.cc
    names.cc output_sink.cc plan.cc roll_call.cc roll_call_events.cc run.cc sampler.cc selection.cc
    spawner.cc tally.cc where_is.cc worlds.cc
  TESTS
    exchange_test.cc labeller_test.cc names_test.cc roll_call_test.cc tally_test.cc worlds_test.cc
  DEPENDS muster_shepherd muster_client)

muster_library(launch_simulation
  SOURCES simulation/simulation.cc
  TESTS simulation/simulation_test.cc
  DEPENDS muster_launch)
