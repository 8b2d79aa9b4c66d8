#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/error.h"
#include "wire/mpi_messages.h"

namespace muster::launch {

/// Which rank of which world is on which host, and which of them still run.
class Worlds {
 public:
  /// A HostId is a position in `host_names`.
  explicit Worlds(Strings host_names);

  const wire::Layout& add(const std::vector<HostId>& host_of_rank,
                          std::vector<std::uint32_t> program_sizes, std::uint32_t universe_size,
                          std::optional<ProcessId> parent);

  /// Whether that was the last of its world to end.
  bool on_ended(ProcessId process);

  /// Null if there never was such a world.
  const wire::Layout* layout_of(WorldId world) const;
  std::optional<HostId> host_of(ProcessId process) const;

  /// `members` may name whole worlds. Sorted, without repeats.
  std::vector<HostId> hosts_of(std::span<const ProcessId> members) const;

  bool is_alive(WorldId world) const;
  bool all_ended() const;
  const std::set<ProcessId>& running_on(HostId host) const { return running_[number(host)]; }
  std::vector<HostId> busy_hosts() const;

  /// What placing a spawn needs to know of a host.
  struct Offer {
    std::uint32_t capacity = 0;
    bool is_joined = false;
    bool is_spare = false;  ///< Used only if it is asked for by name.
    bool is_gone = false;
  };

  /// A host for each rank of `programs`: one with a free slot, or else the least crowded, for a
  /// spawn that waited for a slot could wait for ever on its own parent.
  Result<std::vector<HostId>> place_spawn(const wire::Spawn& spawn,
                                          std::span<const Offer> offers) const;

 private:
  struct World {
    wire::Layout layout;
    std::vector<HostId> hosts;  ///< Those that the layout names.
    std::size_t running = 0;
  };

  Result<std::vector<HostId>> hosts_named(const std::string& list, ProcessId parent) const;

  Strings host_names_;
  std::map<WorldId, World> worlds_;
  std::vector<std::set<ProcessId>> running_;
  std::size_t running_count_ = 0;
};

}  // namespace muster::launch
