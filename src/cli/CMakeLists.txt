muster_library(cli
  SOURCES
    check.cc farm.cc gzip_file.cc job_rsh.cc mpirun.cc run.cc shims.cc stacks.cc
    cluster/act.cc cluster/backup.cc cluster/cluster.cc cluster/exec.cc cluster/init.cc
    cluster/import.cc cluster/job_options.cc cluster/knock.cc cluster/queue.cc
    cluster/jobs.cc cluster/logs.cc cluster/nodes.cc cluster/shell.cc cluster/submit.cc
    cluster/table.cc cluster/terminal.cc cluster/wait.cc
    health/events.cc health/health.cc health/report.cc health/slurm_node.cc
    policy/book.cc policy/past.cc policy/simulate.cc policy/usage.cc
    watch/grid.cc watch/job_screen.cc watch/live_screen.cc watch/read_output.cc watch/screen.cc
    watch/top.cc watch/web.cc
    why/log_file.cc why/pbs_job.cc why/read_job_log.cc why/site_job.cc why/site_rules.cc
    why/slurm_job.cc why/why.cc why/why_job.cc
  TESTS mpirun_test.cc watch/screen_test.cc
  DEPENDS muster_command muster_farm muster_controller muster_agent muster_verdict_log
    muster_importer ${ZLIB_ARCHIVE})
