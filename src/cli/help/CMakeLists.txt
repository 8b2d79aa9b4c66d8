target_sources(muster_cli PRIVATE completion.cc help.cc manual.cc)
