#pragma once

#include <map>
#include <set>

#include "launch/outbox.h"
#include "launch/worlds.h"

namespace muster::launch {

/// Carries the MPI libraries' wire-up data between hosts: fences, and fetches from one process.
/// Does no I/O.
class Exchange {
 public:
  explicit Exchange(const Worlds& worlds) : worlds_(worlds) {}

  [[nodiscard]] Outbox on(HostId from, const wire::Fence& fence);
  [[nodiscard]] Outbox on(HostId from, const wire::Fetch& fetch);
  [[nodiscard]] Outbox on(HostId from, const wire::Answer& fetched);

  /// `host` has been sent the layout of `world` by someone else.
  void note_told(WorldId world, HostId host) { told_[world].insert(host); }

  /// Tells every host that knows of a world that it has ended.
  [[nodiscard]] Outbox forget(WorldId world);

 private:
  struct PendingFence {
    std::vector<HostId> hosts;
    std::map<HostId, std::string> arrived;
  };

  struct Requester {
    HostId host;
    wire::Question question;
  };

  const Worlds& worlds_;
  std::map<std::pair<wire::Protocol, std::uint64_t>, PendingFence> fences_;
  std::map<std::uint64_t, Requester> fetches_;
  std::uint64_t fetch_count_ = 0;
  std::map<WorldId, std::set<HostId>> told_;
};

}  // namespace muster::launch
