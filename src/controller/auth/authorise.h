#pragma once

#include "controller/state/cluster_state.h"
#include "protocol/calls.h"

/// Decides who is calling, and whether they may make the call. Every call passes through here
/// before anything is done about it. What each call demands is in its own `kRules`
/// (protocol/call_rules.h).
namespace muster::controller {

struct Caller {
  UserId user{};
  bool is_admin = false;
  std::string issuer;  ///< Identifies the relaying host, with its key and its rights.

  model::Actor acting_on(const model::Job& job) const {
    return user == job.user ? model::Actor::kOwner : model::Actor::kAdmin;
  }
};

/// What the kernel of some host says of a client, and how far that host is trusted.
struct Peer {
  UserId user{};
  std::string host;
  bool is_admin_host = false;
  bool is_personal_cluster = false;
  UserId cluster_owner{};  ///< The user that the controller runs as.
};

Result<Caller> identify(const Peer& peer, const protocol::Call& call, const ClusterState& state);

Result<void> authorise(const Caller& caller, const protocol::Call& call, const ClusterState& state);

/// `action` is as in "force a job to start".
tl::unexpected<Error> only_for_admins(std::string_view action);

}  // namespace muster::controller
