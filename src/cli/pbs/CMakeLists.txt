target_sources(muster_cli PRIVATE
  actions.cc job_attributes.cc listed_jobs.cc pbsdsh.cc pbsnodes.cc qselect.cc qstat.cc qsub.cc
  records.cc)
