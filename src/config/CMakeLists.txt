muster_library(config
  SOURCES config.cc health_keys.cc location.cc policy_keys.cc settings.cc
  TESTS config_test.cc
  DEPENDS muster_protocol)
