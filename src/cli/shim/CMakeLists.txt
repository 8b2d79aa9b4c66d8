target_sources(muster_cli PRIVATE allocation.cc job_rsh.cc listing.cc shim.cc)
