#pragma once

#include "health/reading.h"

namespace muster::cli {

/// This host as a node of a site's own Slurm, through its scontrol. Only a drain whose reason
/// begins with "muster: " is ever changed or undone.
class SlurmNode {
 public:
  static Result<SlurmNode> find();

  bool is_idle() const { return state_.starts_with("IDLE"); }
  bool is_drained() const { return contains(state_, "DRAIN") || contains(state_, "DOWN"); }
  bool is_drained_by_us() const;

  /// Drains the node for `trouble`, or resumes it if that is empty, and reads the result back.
  Result<void> settle(const std::string& trouble);

 private:
  Result<void> read();

  std::string name_;
  std::string state_;
  std::string reason_;
};

}  // namespace muster::cli
