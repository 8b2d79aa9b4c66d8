#include "shepherd/rank_places.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

namespace muster::shepherd {
namespace {

using resource::CpuSet;

/// Neighbouring ranks whose programs ask alike are bound together, to the GPUs that are left.
Result<void> give_gpus(const wire::Job& job, const resource::Gpus& gpus,
                       std::span<RankPlace> ranks) {
  resource::GpuPositions left;
  while (left.size() < gpus.size()) left.push_back(static_cast<std::uint32_t>(left.size()));
  while (!ranks.empty()) {
    const resource::GpuBinding& binding = job.programs.at(ranks.front().program).gpus;
    std::vector<CpuSet> cpus;
    while (cpus.size() < ranks.size() &&
           job.programs.at(ranks[cpus.size()].program).gpus == binding)
      cpus.push_back(ranks[cpus.size()].cpus);
    if (binding.is_set()) {
      const resource::GpuPositions offered = left;
      resource::Gpus devices;
      for (const std::uint32_t position : offered) devices.push_back(gpus[position]);
      auto given = bind_gpus(binding, devices, cpus);
      if (!given) return fail(given.error());
      for (std::size_t i = 0; i < cpus.size(); ++i) {
        for (std::uint32_t& position : (*given)[i]) position = offered[position];
        ranks[i].gpus = (*given)[i];
        resource::remove_from(left, (*given)[i]);
      }
    }
    ranks = ranks.subspan(cpus.size());
  }
  return {};
}

/// Under --torch a rank uses the GPU of its own number, so it gets the CPUs that are near that one.
std::vector<CpuSet> in_order_of_gpus(const std::vector<CpuSet>& sets, const resource::Gpus& gpus) {
  const auto near = bind_gpus({.gpus_per_rank = 1},
                              std::span(gpus).first(std::min(gpus.size(), sets.size())), sets);
  if (!near) return sets;
  std::vector<CpuSet> ordered(sets.size());
  for (std::size_t i = 0; i < sets.size(); ++i) ordered[(*near)[i].front()] = sets[i];
  return ordered;
}

}  // namespace

LocalWorld place_ranks(const wire::Job& job, const wire::Layout& layout, const std::string& host,
                       const resource::Hardware& hardware) {
  const bool is_first = layout.world == WorldId{};
  LocalWorld world{.host = host,
                   .world_size = static_cast<std::uint32_t>(layout.host_of_rank.size())};
  std::vector<resource::LocalRank> promises;
  for (const Rank rank : ranks_on(layout, host)) {
    const std::uint32_t program = program_of(layout, rank);
    const std::uint32_t own = is_first ? job.programs.at(program).cpus_per_rank : 0;
    promises.push_back({number(rank), own != 0 ? own : job.binding.cpus_per_rank});
    world.cpus_promised += promises.back().cpus;
    world.host_number = layout.host_of_rank[number(rank)];
    world.rank_list += fmt::format("{}{}", world.ranks.empty() ? "" : ",", number(rank));
    world.ranks.push_back(
        {{layout.world, rank}, program, static_cast<std::uint32_t>(world.ranks.size())});
  }
  if (!is_first) return world;

  const auto bound = bind_ranks(job.binding, hardware.topology, promises).and_then([&](auto sets) {
    if (job.for_torch && job.programs.size() == 1) sets = in_order_of_gpus(sets, hardware.gpus);
    for (RankPlace& rank : world.ranks) {
      rank.cpus = sets[rank.local_rank];
      rank.memory_nodes =
          memory_nodes_for(job.binding.memory, hardware.topology, rank.local_rank, rank.cpus);
    }
    return give_gpus(job, hardware.gpus, world.ranks);
  });
  if (!bound) world.problem = bound.error();
  return world;
}

}  // namespace muster::shepherd
