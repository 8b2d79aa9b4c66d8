muster_library(controller
  SOURCES
    agent_links.cc controller.cc directory.cc door.cc log.cc mailer.cc passes.cc power_switch.cc
    protocol.cc web_desk.cc
    books.cc cluster.cc commands.cc demands.cc letters.cc lobby.cc nodes.cc queries.cc reasons.cc
    runs.cc
    bookings.cc power.cc replay.cc slot_finder.cc survey.cc usage.cc
    config.cc policy_config.cc settings.cc care/keys.cc
    care/alerts.cc care/calls.cc care/care.cc care/incidents.cc care/job_failures.cc care/pacer.cc
    care/reactions.cc
  TESTS
    cluster_test.cc config_test.cc passes_test.cc policy_test.cc protocol_test.cc replay_test.cc
    simulation_test.cc care/care_test.cc
  DEPENDS muster_client)
