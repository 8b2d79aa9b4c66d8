target_sources(muster_cli PRIVATE grid.cc overview.cc read_output.cc screen.cc top.cc web.cc)
