muster_library(controller
  SOURCES
    cluster.cc
    auth/authorise.cc auth/tokens.cc auth/web_auth.cc
    bookings/bookings.cc bookings/slot_finder.cc
    calls/change.cc calls/mark_queues.cc calls/running_limits.cc
    calls/actions.cc calls/explain.cc calls/health.cc calls/job_page.cc calls/listings.cc
    calls/mark_nodes.cc calls/profile.cc calls/site.cc calls/steps.cc calls/submit.cc
    calls/submit_filter.cc
    daemon/agent_links.cc daemon/controller.cc daemon/filter_runner.cc daemon/filtering.cc
    daemon/last_good_config.cc daemon/mailer.cc daemon/output_readers.cc daemon/statistics.cc
    daemon/queue_folder.cc daemon/sessions.cc daemon/user_directory.cc daemon/writer_lock.cc
    health/alerts.cc health/health_manager.cc health/incidents.cc health/job_failures.cc
    health/pacer.cc health/reactions.cc
    jobs/attempts.cc jobs/dependencies.cc jobs/leases.cc jobs/mail.cc jobs/pending_jobs.cc
    jobs/checkpoints.cc jobs/reasons.cc jobs/recovery.cc jobs/reports.cc jobs/requeue.cc
    power/power.cc power/power_switch.cc power/reboots.cc
    replay/replay.cc
    state/admission.cc state/cluster_state.cc state/demands.cc state/limits.cc state/nodes.cc
    state/capacity_log.cc state/queue_marks.cc state/samples.cc state/usage.cc
  TESTS
    cluster_test.cc fuzz_test.cc policy_test.cc auth/tokens_test.cc
    calls/running_limits_test.cc
    calls/listings_test.cc health/health_manager_test.cc jobs/node_faults_test.cc
    jobs/checkpoints_test.cc jobs/samples_test.cc jobs/singleton_test.cc power/reboots_test.cc
    jobs/suspension_test.cc state/capacity_log_test.cc state/limits_test.cc
    replay/replay_test.cc simulation/simulation_test.cc
  DEPENDS muster_config muster_store)
