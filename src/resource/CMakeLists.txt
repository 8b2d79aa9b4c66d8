muster_library(resource
  SOURCES amounts.cc binding.cc binding_text.cc division.cc gpus.cc share.cc topology.cc
  TESTS amounts_test.cc binding_test.cc share_test.cc
  DEPENDS muster_base)
