#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "launch/plan.h"
#include "wire/messages.h"

/// The leader's part in `muster run --torch`.
namespace muster::launch {

/// Adds to the variables that the ranks inherit those that torchrun gives every worker alike.
void add_torch_variables(Environment& inherited, const model::Launch& launch);

/// What the hosts have offered at the roll call.
class TorchHosts {
 public:
  explicit TorchHosts(const Plan& plan) : plan_(plan) {}

  /// Gives the hosts that are now known to lack the GPUs that others have. Such a host has most
  /// likely lost its driver, and would otherwise get a rank for each core.
  [[nodiscard]] std::vector<HostId> on_offer(HostId host, const wire::TorchOffer& offer);

  /// How many ranks a host has room for, if the plan does not say.
  std::uint32_t capacity_of(HostId host, const wire::Checked& answer) const;

  /// Where rank 0 is to await the others. Every one of the hosts must have made an offer.
  os::Address rendezvous(std::span<const HostId> host_of_rank) const;

 private:
  const Plan& plan_;
  std::map<HostId, os::Address> addresses_;
  std::vector<HostId> without_gpus_;  ///< Those that have not been reported yet.
  bool has_seen_gpus_ = false;
};

}  // namespace muster::launch
