#pragma once

#include <functional>

#include "importer/audit.h"

namespace muster::importer {

/// Gives a file's bytes. For one that does not exist, the error is of the kind kNotFound.
using ReadFile = std::function<Result<std::string>(const std::string& path)>;

/// The lines of slurm.conf, gres.conf or topology.conf, with those of the files that it includes.
/// A line that begins with NodeName, PartitionName or the like has its own scope in slurm.conf.
std::vector<Record> read_slurm_file(const std::string& path, Scope scope, const ReadFile& read,
                                    Audit& audit);

struct SlurmConf {
  Record cluster;             ///< All the settings that belong to no node or partition.
  std::vector<Record> nodes;  ///< These and the partitions have inherited from DEFAULT.
  std::vector<Record> node_sets;
  std::vector<Record> down_nodes;
  std::vector<Record> partitions;
};

SlurmConf read_slurm_conf(const std::string& path, const ReadFile& read, Audit& audit);

/// The path of the file `name` in the folder of `path`.
std::string beside(std::string_view path, std::string_view name);

}  // namespace muster::importer
