muster_library(resource
  SOURCES amounts.cc binding.cc
  TESTS amounts_test.cc binding_test.cc
  DEPENDS muster_base)
