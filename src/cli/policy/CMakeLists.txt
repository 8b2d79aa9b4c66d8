target_sources(muster_cli PRIVATE book.cc past.cc reports.cc simulate.cc usage.cc)
