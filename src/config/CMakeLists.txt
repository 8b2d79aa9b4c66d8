muster_library(config
  SOURCES account_keys.cc config.cc health_keys.cc location.cc policy_keys.cc settings.cc
  TESTS config_test.cc
  DEPENDS muster_protocol)
