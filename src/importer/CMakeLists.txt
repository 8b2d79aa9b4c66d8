muster_library(importer
  SOURCES
    accounts.cc associations.cc audit.cc convert.cc gres.cc history.cc limits.cc nodes.cc
    partitions.cc qos.cc setting_table.cc slurm_file.cc toml_text.cc
  TESTS convert_test.cc history_test.cc slurm_file_test.cc
  DEPENDS muster_dialect muster_config muster_store)
