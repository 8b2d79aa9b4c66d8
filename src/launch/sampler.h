#pragma once

#include <functional>
#include <map>
#include <set>

#include "launch/pool/host_pool.h"
#include "launch/worlds.h"

namespace muster::launch {

/// Asks every busy host for its ranks' stacks, and gathers the answers.
class Sampler {
 public:
  using OnSamples = std::function<void(wire::RankSamples)>;

  Sampler(os::EventLoop& loop, HostPool& pool, const Plan& plan, const Worlds& worlds);

  /// The ranks of a host that does not answer in time count as working, with no stack.
  void sample(wire::SampleRanks request, OnSamples on_samples);

  void on(HostId from, const wire::RankSamples& answer);

 private:
  struct Round {
    std::set<HostId> awaited;
    wire::RankSamples gathered;
    OnSamples on_samples;
    os::Subscription deadline;
  };

  void close(std::uint32_t round);

  os::EventLoop& loop_;
  HostPool& pool_;
  const Plan& plan_;
  const Worlds& worlds_;
  std::map<std::uint32_t, Round> rounds_;
  std::uint32_t round_count_ = 0;
};

}  // namespace muster::launch
