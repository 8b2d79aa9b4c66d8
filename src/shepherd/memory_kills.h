#pragma once

#include <cstdint>
#include <string>

#include "os/event_loop.h"
#include "shepherd/memory_group.h"

namespace muster::shepherd {

/// Follows the kernel's counts of kills for memory. SIGKILL alone proves nothing, for anyone can
/// send it; a count that has just risen does.
class MemoryKills {
 public:
  explicit MemoryKills(os::EventLoop& loop);

  /// Evidence that the kernel killed a process in the last half minute or so, or else empty.
  std::string recent_evidence() const;

  bool is_within_limit() const { return group_.is_within_own_limit(); }

 private:
  struct Counts {
    std::uint64_t in_cgroup = 0;
    std::uint64_t on_host = 0;
  };

  Counts read() const;

  MemoryGroup group_ = MemoryGroup::own();
  // A large process takes seconds to die, so we compare with the older of two samples.
  Counts older_;
  Counts newer_;
  os::Subscription sampling_;
};

}  // namespace muster::shepherd
