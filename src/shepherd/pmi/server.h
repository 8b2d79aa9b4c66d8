#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "wire/messages.h"

namespace muster::shepherd::pmi {

/// A line, without its newline, to write to a rank.
struct Reply {
  ProcessId to;
  std::string line;
};

/// A message is a ClientEvent, or a question for the leader.
using Effect = std::variant<Reply, wire::Message>;
using Effects = std::vector<Effect>;

/// The PMI-1 protocol for the ranks of one host. It keeps a copy of each world's store, so that a
/// `get` never leaves the host. Does no I/O: the caller performs the effects in order.
class Server {
 public:
  Server(std::string launch_name, std::string host);

  void add_world(const wire::StartWorld& world);
  void forget_world(WorldId world);

  [[nodiscard]] Effects on_line(ProcessId from, std::string_view line);
  [[nodiscard]] Effects on(const wire::Answer& answer);

 private:
  using Fields = std::map<std::string, std::string, std::less<>>;

  struct World {
    wire::Layout layout;
    std::vector<Rank> local_ranks;
    std::unordered_map<std::string, std::string> store;
    std::string new_pairs;  ///< Put since the last barrier, as lines of "key value".
    std::size_t in_barrier = 0;
  };

  /// A spawn arrives as a block of lines for each program.
  struct SpawnInProgress {
    wire::Spawn spawn;
    Fields block;
  };

  struct PendingRequest {
    enum class What { kBarrier, kSpawn, kPublish, kUnpublish, kLookup } what;
    ProcessId by;
  };

  Effects on_command(ProcessId from, World& world, std::string_view command, std::string_view line);
  Effects on_spawn_line(ProcessId from, std::string_view line);
  Effects leave_barrier(WorldId id, std::string_view pairs);
  wire::Question ask(PendingRequest::What what, ProcessId by);

  std::string launch_name_;
  std::string host_;
  std::map<WorldId, World> worlds_;
  std::map<ProcessId, SpawnInProgress> spawns_;
  std::map<std::uint64_t, PendingRequest> pending_;
  std::uint64_t questions_ = 0;
};

}  // namespace muster::shepherd::pmi
