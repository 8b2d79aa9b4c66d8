muster_library(pbs
  SOURCES
    actions.cc job_attributes.cc listed_jobs.cc pbsdsh.cc pbsnodes.cc qselect.cc qstat.cc qsub.cc
    records.cc
  DEPENDS muster_command)
