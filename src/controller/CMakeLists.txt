muster_library(controller
  SOURCES
    agent_links.cc books.cc cluster.cc commands.cc config.cc controller.cc door.cc letters.cc
    lobby.cc log.cc mailer.cc nodes.cc protocol.cc queries.cc runs.cc settings.cc
    care/calls.cc
  TESTS cluster_test.cc config_test.cc protocol_test.cc simulation_test.cc
  DEPENDS muster_client)
