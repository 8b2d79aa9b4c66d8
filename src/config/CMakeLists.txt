muster_library(config
  SOURCES
    account_keys.cc config.cc health_keys.cc host_config.cc location.cc policy_keys.cc settings.cc
  TESTS config_test.cc host_config_test.cc
  DEPENDS muster_protocol)
