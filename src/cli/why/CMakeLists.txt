target_sources(muster_cli PRIVATE log_file.cc slurm_job.cc why.cc why_job.cc)
target_link_libraries(muster_cli PRIVATE muster_os muster_verdict_log)
