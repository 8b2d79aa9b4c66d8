#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "shepherd/pmi/framing.h"
#include "shepherd/pmi/store.h"
#include "wire/messages.h"

namespace muster::shepherd::pmi {

struct Reply {
  ProcessId to;
  std::string bytes;
};

/// A message is a ClientEvent, or a question for the leader.
using Effect = std::variant<Reply, wire::Message>;
using Effects = std::vector<Effect>;

/// PMI-1 and PMI-2 for the ranks of one host. It keeps a copy of each world's store, so that a
/// `get` never leaves the host. Does no I/O: the caller performs the effects in order.
class Server {
 public:
  Server(std::string launch_name, std::string host);

  void add_world(const wire::StartWorld& world);
  void forget_world(WorldId world);

  [[nodiscard]] Effects on_line(ProcessId from, std::string_view line);
  [[nodiscard]] Effects on_frame(ProcessId from, std::string_view text);
  [[nodiscard]] Effects on(const wire::Answer& answer);

 private:
  using Fields = std::map<std::string, std::string, std::less<>>;

  /// Kept until it can be answered. Nothing for a rank that speaks PMI-1.
  using Pmi2Request = std::optional<Command>;

  struct World {
    wire::Layout layout;
    std::vector<Rank> local_ranks;
    Store store;
    std::map<Rank, Pmi2Request> in_barrier;
    std::map<std::string, std::string> node_attributes;
    std::multimap<std::string, std::pair<ProcessId, Command>> awaiting_attribute;
  };

  /// A spawn arrives as a block of lines for each program.
  struct SpawnInProgress {
    wire::Spawn spawn;
    Fields block;
  };

  struct PendingRequest {
    enum class What { kBarrier, kSpawn, kPublish, kUnpublish, kLookup } what;
    ProcessId by;
    Pmi2Request request;
  };

  Effects on_command(ProcessId from, World& world, std::string_view command, std::string_view line);
  Effects on_spawn_line(ProcessId from, std::string_view line);
  Effects enter_barrier(ProcessId from, World& world, Pmi2Request request = {});
  Effects leave_barrier(WorldId id, const wire::Bytes& pairs);
  wire::Question ask(PendingRequest::What what, ProcessId by, Pmi2Request request = {});
  static Effects unserved(ProcessId from, std::string complaint);

  // PMI-2.
  Effects on_store_request(ProcessId from, World& world, const Command& request);
  static Effects on_attribute_request(ProcessId from, World& world, const Command& request);
  Effects abort(ProcessId from, std::string_view message);
  static Reply reply_after_barrier(ProcessId to, World& world, const Command& request);
  Reply reply_with(const wire::Answer& answer, ProcessId to, const Command& request) const;

  std::string launch_name_;
  std::string host_;
  std::map<WorldId, World> worlds_;
  std::map<ProcessId, SpawnInProgress> spawns_;
  std::map<std::uint64_t, PendingRequest> pending_;
  std::uint64_t questions_ = 0;
};

}  // namespace muster::shepherd::pmi
