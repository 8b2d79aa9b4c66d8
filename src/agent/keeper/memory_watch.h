#pragma once

#include "agent/attempt_file.h"
#include "os/event_loop.h"

namespace muster::agent {

/// Gives the failure to report if the kernel has killed a process of the attempt, and the attempt
/// had not used more than it asked for. If it asked for none, it must have been too small to be the
/// cause: under half of its CPUs' share, and a twentieth of the node.
std::optional<protocol::MachinesFailed> undeserved_kill(const Assignment& assignment,
                                                        const MemoryCounts& counts);

/// Samples an attempt's cgroup for its peak memory, since the kernel's own peak counts the page
/// cache, and sees whose fault a kill is.
class MemoryWatch {
 public:
  using OnUndeserved = std::function<void(protocol::MachinesFailed)>;

  MemoryWatch(os::EventLoop& loop, const Assignment& assignment, OnUndeserved on_undeserved);

  /// The most that it has used since this was last called. Nothing if there is no cgroup.
  std::optional<std::uint64_t> take_recent_peak();

  /// Takes the last sample, and adds the findings.
  void finish(protocol::Outcome& outcome);

 private:
  void sample_after(Duration pause);
  void sample();

  os::EventLoop& loop_;
  const Assignment& assignment_;
  OnUndeserved on_undeserved_;
  os::Fd shortage_;
  MemoryCounts counts_;
  std::uint64_t peak_bytes_ = 0;
  std::uint64_t recent_peak_bytes_ = 0;
  bool was_kill_undeserved_ = false;
  os::Subscription timer_;
};

}  // namespace muster::agent
