#pragma once

#include <map>

#include "verdict/slow/probe.h"

namespace muster::agent {

/// Sees how fast the node's CPUs are between its making and `finish`.
class SpeedWatch {
 public:
  SpeedWatch() : before_(read_counts()) {}

  /// For the CPUs on which the job was busy. An idle one is slow by design.
  verdict::CpuSpeed finish(const resource::CpuSet& busy) const;

 private:
  struct Counts {
    std::uint64_t ticks = 0;
    std::uint64_t stolen_ticks = 0;
    std::uint64_t throttlings = 0;
  };

  static std::map<std::uint32_t, Counts> read_counts();

  std::map<std::uint32_t, Counts> before_;
};

}  // namespace muster::agent
