#pragma once

#include "base/error.h"
#include "base/text.h"

namespace muster::slurm {

struct Broadcast {
  std::string source;
  std::string destination;
  Strings nodes;
  bool replaces = false;
  bool keeps_times = false;
};

/// Copies a file to nodes of the enclosing job, through the launch tree. On each it is whole or
/// absent. Gives the launch's exit code.
Result<int> broadcast(const Broadcast& copy);

}  // namespace muster::slurm
