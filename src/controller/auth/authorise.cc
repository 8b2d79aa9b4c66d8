#include "controller/auth/authorise.h"

#include <fmt/core.h>

namespace muster::controller {
namespace {

using protocol::Access;

std::span<const model::JobName> jobs_named_by(const protocol::Call& call) {
  const auto names = []<class Call>(const Call& one) -> std::span<const model::JobName> {
    if constexpr (requires { one.jobs; }) {
      return one.jobs;
    } else if constexpr (requires { one.job; }) {
      return {&one.job, 1};
    } else {
      static_assert(Call::kRules.access != Access::kOwner &&
                    Call::kRules.access != Access::kOwnerOrAdmin);
      return {};
    }
  };
  return std::visit(names, call);
}

Result<void> check_owner(UserId user, const protocol::Call& call, const ClusterState& state) {
  const auto ranges = state.resolve_all(jobs_named_by(call));
  if (!ranges) return fail(ranges.error());
  for (const IdRange& range : *ranges) {
    const model::Job* live = state.find_live(range.first);
    const auto owner =
        live != nullptr
            ? live->user
            : state.job(range.first).map([](const model::Job& job) { return job.user; });
    if (!owner) return fail(owner.error());
    if (*owner != user)
      return not_allowed(fmt::format("job {} is another user's", number(range.own)));
  }
  return {};
}

bool runs_job_on(const std::string& host, UserId user, const ClusterState& state) {
  return std::ranges::any_of(state.live_jobs(), [&](const auto& entry) {
    const model::Job& job = entry.second;
    return job.user == user && holds_nodes(job.state) &&
           std::ranges::count(job.attempt().allocation, host, &model::NodeAllocation::node) != 0;
  });
}

}  // namespace

tl::unexpected<Error> only_for_admins(std::string_view action) {
  return not_allowed(fmt::format("only an administrator may {}", action),
                     "be root on the controller's host, or on one of the admin_hosts");
}

Result<Caller> identify(const Peer& peer, const protocol::Call& call, const ClusterState& state) {
  const bool is_owner = peer.user == peer.cluster_owner;
  if (peer.is_personal_cluster && !is_owner)
    return not_allowed("this is another user's personal cluster");
  if (!is_owner && peer.user != UserId{0}) return Caller{peer.user};
  if (peer.is_admin_host) return Caller{peer.user, /*is_admin=*/true};

  // Otherwise one node's key would be worth all of them, since root's jobs can read the others.
  if (rules_of(call).access == Access::kAnyone || runs_job_on(peer.host, peer.user, state))
    return Caller{peer.user};
  return not_allowed(fmt::format("an administrator's account may only look from {}", peer.host),
                     "use the controller's host, or add this one to admin_hosts");
}

Result<void> authorise(const Caller& caller, const protocol::Call& call,
                       const ClusterState& state) {
  const protocol::CallRules& rules = rules_of(call);
  switch (rules.access) {
    case Access::kAnyone:
    case Access::kUser:
      return {};
    case Access::kOwnerOrAdmin:
      return caller.is_admin ? Result<void>() : check_owner(caller.user, call, state);
    case Access::kOwner:
      return check_owner(caller.user, call, state);
    case Access::kAdmin:
      break;
  }
  return caller.is_admin ? Result<void>() : only_for_admins(rules.action);
}

}  // namespace muster::controller
