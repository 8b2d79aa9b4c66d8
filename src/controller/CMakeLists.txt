muster_library(controller
  SOURCES
    agent_links.cc books.cc cluster.cc commands.cc config.cc controller.cc door.cc letters.cc
    lobby.cc log.cc mailer.cc nodes.cc protocol.cc queries.cc runs.cc settings.cc
    bookings.cc demands.cc directory.cc policy_config.cc power.cc power_switch.cc reasons.cc
    replay.cc slot_finder.cc usage.cc
    passes.cc survey.cc web_desk.cc
    care/calls.cc
  TESTS cluster_test.cc config_test.cc passes_test.cc policy_test.cc protocol_test.cc replay_test.cc simulation_test.cc
  DEPENDS muster_client)
