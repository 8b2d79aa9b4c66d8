target_sources(muster_cli PRIVATE events.cc health.cc report.cc slurm_node.cc)
target_link_libraries(muster_cli PRIVATE muster_agent)
