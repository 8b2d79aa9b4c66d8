#pragma once

#include <map>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "os/network.h"
#include "protocol/node_load.h"

/// The messages by which no two attempts of a job run at once. docs/partitions.md has the argument.
namespace muster::protocol {

/// Tells one cluster's queue from another's, and from an older copy of itself.
struct QueueIdentity {
  std::string cluster;      ///< Empty for an agent that has never had a controller.
  std::uint64_t epoch = 0;  ///< Rises whenever a controller starts or takes over.
  JobId last_job{};
  friend bool operator==(const QueueIdentity&, const QueueIdentity&) = default;
  MUSTER_FIELDS({1, cluster}, {2, epoch}, {3, last_job})
};

/// An agent that keepers turn to when the controller is silent.
struct Witness {
  std::string host;
  os::Addresses addresses;
  std::string key;  ///< For this witness and one node alone.
  MUSTER_FIELDS({1, host}, {2, addresses}, {3, key})
};

/// The controller's answer to Hello and to each Heartbeat: the node's attempts may run on.
struct Lease {
  static constexpr std::string_view kKind = "lease";
  std::uint32_t terms = 0;  ///< Counts the changes of `length` and `witnesses` on this connection.
  Duration from{};          ///< When the agent sent what this answers, by its own clock.
  Duration length{};
  std::vector<Witness> witnesses;  ///< With none, the lease has no end.
  QueueIdentity queue;
  MUSTER_FIELDS({1, terms}, {2, from}, {3, length}, {4, witnesses}, {5, queue})
};

struct Heartbeat {
  static constexpr std::string_view kKind = "heartbeat";
  Duration sent{};
  std::uint32_t terms = 0;  ///< Those that all of the node's keepers now have, if any.
  std::optional<NodeLoad> load;
  MUSTER_FIELDS({1, sent}, {2, terms}, {3, load})
};

/// Asks a witness about nodes that are silent.
struct Inquiry {
  static constexpr std::string_view kKind = "inquiry";
  Duration sent{};  ///< By the controller's clock.
  Strings nodes;
  MUSTER_FIELDS({1, sent}, {2, nodes})
};

/// A node's mark changes whenever the witness answers one of its keepers, or is restarted. So two
/// equal marks prove a silence, and the witness needs no clock.
struct Testimony {
  static constexpr std::string_view kKind = "testimony";
  Duration asked{};  ///< The Inquiry's `sent`.
  std::map<std::string, std::uint64_t> marks;
  MUSTER_FIELDS({1, asked}, {2, marks})
};

/// A keeper's datagram to a witness, and the witness's answer.
struct Renewal {
  std::string node;
  std::uint64_t round = 0;
  bool is_probe = false;  ///< It can renew nothing, and so leaves the node's mark as it is.
  bool is_answer = false;
  MUSTER_FIELDS({1, node}, {2, round}, {3, is_probe}, {4, is_answer})
};

}  // namespace muster::protocol
