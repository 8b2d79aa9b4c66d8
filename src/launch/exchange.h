#pragma once

#include <map>
#include <set>

#include "launch/letter.h"
#include "launch/worlds.h"

namespace muster::launch {

/// Carries the MPI libraries' wire-up data between hosts: fences, and fetches from one process.
/// Does no I/O.
class Exchange {
 public:
  explicit Exchange(const Worlds& worlds) : worlds_(worlds) {}

  [[nodiscard]] Letters on(HostId from, const wire::Fence& fence);
  [[nodiscard]] Letters on(HostId from, const wire::Fetch& fetch);
  [[nodiscard]] Letters on(HostId from, const wire::Answer& fetched);

  /// `host` has been sent the layout of `world` by someone else.
  void note_told(WorldId world, HostId host) { told_[world].insert(host); }

  /// Tells every host that knows of a world that it has ended.
  [[nodiscard]] Letters forget(WorldId world);

 private:
  struct Gathering {
    std::vector<HostId> hosts;
    std::map<HostId, std::string> arrived;
  };

  struct Asker {
    HostId host;
    wire::Question question;
  };

  const Worlds& worlds_;
  std::map<std::pair<wire::Protocol, std::uint64_t>, Gathering> fences_;
  std::map<std::uint64_t, Asker> fetches_;
  std::uint64_t fetch_count_ = 0;
  std::map<WorldId, std::set<HostId>> told_;
};

}  // namespace muster::launch
