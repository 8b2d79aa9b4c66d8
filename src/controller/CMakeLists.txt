muster_library(controller
  SOURCES
    cluster.cc protocol.cc
    bookings/bookings.cc bookings/slot_finder.cc
    calls/act.cc calls/caller.cc calls/mark_nodes.cc calls/queries.cc calls/steps.cc calls/submit.cc
    calls/survey.cc
    care/alerts.cc care/calls.cc care/care.cc care/incidents.cc care/job_failures.cc care/pacer.cc
    care/reactions.cc
    config/care.cc config/config.cc config/policy.cc config/settings.cc
    daemon/agent_links.cc daemon/controller.cc daemon/directory.cc daemon/door.cc daemon/log.cc
    daemon/mailer.cc daemon/passes.cc daemon/sessions.cc daemon/web_desk.cc
    jobs/letters.cc jobs/lobby.cc jobs/outcome.cc jobs/reasons.cc jobs/runs.cc
    power/power.cc power/power_switch.cc
    replay/replay.cc
    state/books.cc state/demands.cc state/nodes.cc state/usage.cc
  TESTS
    cluster_test.cc policy_test.cc protocol_test.cc simulation_test.cc
    care/care_test.cc config/config_test.cc daemon/passes_test.cc replay/replay_test.cc
  DEPENDS muster_client)
