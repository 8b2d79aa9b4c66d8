#pragma once

#include <memory>
#include <optional>

#include "launch/bootstrap/bootstrap.h"
#include "launch/pool/roll_call.h"
#include "launch/site/enclosing_job.h"
#include "model/launch.h"
#include "wire/messages.h"

namespace muster::launch {

/// A request to launch, resolved against the available hosts.
struct Plan {
  model::Hosts hosts;  ///< A HostId is a position here.
  std::map<std::string, model::HostShare> shares;
  model::RankOrder order;  ///< Empty if the mapping decides.
  RollCall::Settings roll_call;
  resource::Binding binding;
  Duration lost_after{};
  std::unique_ptr<Bootstrap> bootstrap;
  std::unique_ptr<EnclosingJob> enclosing_job;  ///< Null outside any.
  bool hosts_are_allocated = false;             ///< They came from the enclosing job.

  // With --torch, a host that has no capacity in `roll_call` gets ranks by its GPUs.
  std::uint32_t gpus_per_rank = 1;
  std::map<std::string, std::uint32_t> capacities_without_gpus;  ///< The enclosing job's counts.

  const std::string& name_of(HostId id) const { return hosts[number(id)].name; }

  /// How many ranks the hosts that are not spares have room for, if each of them has a count.
  std::optional<std::uint32_t> known_capacity() const;

  std::uint32_t most_ranks_on_a_host() const;

  /// How the processes that start shepherds are kept from the terminal's signals.
  os::Grouping grouping() const;

  /// A warning, if the enclosing job would not survive the loss of one of these hosts.
  std::optional<std::string> fragility_warning() const;

  /// Makes these the last hosts to be called. With `drop`, they are not called at all.
  void demote(const Strings& names, bool drop);
};

/// Fails on a bad host file or the like. It does not look at whether the ranks fit.
Result<Plan> make_plan(const model::Launch& launch, const Environment& environment);

/// A job with no programs yet, that has what processes inherit from the leader: its variables,
/// directory, umask and limits.
Result<wire::Job> inherited_job(const Environment& caller);

}  // namespace muster::launch
