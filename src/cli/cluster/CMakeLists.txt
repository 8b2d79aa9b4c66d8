target_sources(muster_cli PRIVATE
  act.cc cluster.cc exec.cc init.cc job_options.cc jobs.cc json_keys.cc logs.cc nodes.cc
  ordering.cc session.cc shell.cc submission.cc submit.cc table.cc terminal.cc wait.cc)
target_link_libraries(muster_cli PRIVATE muster_controller)

muster_program(musterd SOURCES musterd.cc DEPENDS muster_cli muster_agent)
