#pragma once

#include "model/hosts.h"
#include "resource/binding.h"

namespace muster::model {

/// Open MPI's list of where each rank runs.
struct RankFile {
  Hosts hosts;  ///< One for each rank. "+n2" stands for the third host of the enclosing job.
  std::vector<resource::ListedCpus> cpus;  ///< Likewise.
};

/// Reads lines such as "rank 0=n1 slot=0-3" and "rank 1=+n2 slot=1:0,1", where the slots are cores,
/// of a socket if one is named. Every rank up to the highest must have a line.
Result<RankFile> parse_rank_file(std::string_view saved, std::string_view file_name);

}  // namespace muster::model
