target_sources(muster_cli PRIVATE book.cc past.cc simulate.cc usage.cc)
