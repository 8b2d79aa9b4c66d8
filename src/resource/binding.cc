#include "resource/binding.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "resource/division.h"

namespace muster::resource {
namespace {

using CpuSets = std::vector<CpuSet>;

/// Which of several parts of the host a rank goes to, and its offset among the ranks there.
struct Position {
  std::size_t part;
  std::size_t offset;
};

Position position_of(const Binding& binding, std::size_t parts, std::size_t index,
                     std::size_t count) {
  if (binding.across == Level::kNone) {
    // Neighbouring ranks talk most, so keep them together, in even shares.
    const std::size_t part = index * parts / count;
    return {part, index - (part * count + parts - 1) / parts};
  }
  const std::size_t each = std::max(binding.ranks_each, 1U);
  const std::size_t hand = index / each;
  return {hand % parts, hand / parts * each + index % each};
}

Result<CpuSet> cpus_named(const ListedCpus& listed, const Topology& host) {
  const auto missing = [&](std::string_view what, std::uint32_t number) {
    return fail({.cause = fmt::format("the binding names {} {}, which is not among the CPUs {}",
                                      what, number, fold_numbers(host.cpus())),
                 .remedy = "ask for the whole node, or bind to a level such as cores"});
  };
  Topology scope = host;
  if (listed.socket) {
    const CpuSets sockets = host.parts(Level::kSocket);
    if (*listed.socket >= sockets.size()) return missing("socket", *listed.socket);
    scope = host.within(sockets[*listed.socket]);
  }
  const CpuSet all = scope.cpus();
  if (listed.numbers.empty()) return all;
  const CpuSets units = scope.parts(listed.unit);
  CpuSet cpus;
  for (const std::uint32_t number : listed.numbers) {
    const bool is_kernels = listed.unit == Level::kNone;
    if (is_kernels ? !has(all, number) : number >= units.size()) {
      return missing(listed.unit == Level::kCore   ? "core"
                     : listed.unit == Level::kNuma ? "NUMA node"
                                                   : "CPU",
                     number);
    }
    add_to(cpus, is_kernels ? CpuSet{number} : units[number]);
  }
  return cpus;
}

Result<CpuSets> bind_as_listed(const Binding& binding, const Topology& host,
                               std::span<const LocalRank> ranks) {
  CpuSets sets;
  for (const LocalRank& rank : ranks) {
    const std::size_t position = binding.is_listed_by_rank ? rank.rank : sets.size();
    auto cpus = cpus_named(binding.listed[position % binding.listed.size()], host);
    if (!cpus) return fail(cpus.error());
    sets.push_back(std::move(*cpus));
  }
  return sets;
}

CpuSets bind_to_level(Level level, const Binding& binding, const Topology& host,
                      std::size_t count) {
  const bool is_wide = level != Level::kThread && level != Level::kCore;
  const CpuSets targets = host.parts(level);
  // A rank's CPUs are cores if there are enough of those, and otherwise threads.
  const bool has_cores_enough =
      binding.cpus_per_rank == 1 || count * binding.cpus_per_rank <= host.cores.size();
  const CpuSets all_units =
      host.parts(level != Level::kThread && has_cores_enough ? Level::kCore : Level::kThread);
  const CpuSets parts = binding.across == Level::kNone ? targets : host.parts(binding.across);
  CpuSets sets(count);
  for (std::size_t index = 0; index < count; ++index) {
    CpuSets units = all_units;
    std::size_t offset = index;
    if (is_wide || binding.across != Level::kNone) {
      const Position position = position_of(binding, parts.size(), index, count);
      // A rank that needs more than one part holds starts in its own and runs on into the next.
      const auto outside = std::stable_partition(units.begin(), units.end(), [&](const CpuSet& u) {
        return overlap(u, parts[position.part]);
      });
      if (outside - units.begin() >= binding.cpus_per_rank) units.erase(outside, units.end());
      offset = position.offset;
    }
    for (std::size_t i = 0; i < std::min<std::size_t>(binding.cpus_per_rank, units.size()); ++i) {
      const CpuSet& unit = units[(offset * binding.cpus_per_rank + i) % units.size()];
      for (const CpuSet& target : targets) {
        if (overlap(unit, target)) add_to(sets[index], target);
      }
    }
  }
  return sets;
}

/// Deals the ranks out over sockets or the like, and divides each among its own. Nothing if one of
/// them is too small for that.
std::optional<CpuSets> divide_across(const Binding& binding, const Topology& host,
                                     const std::vector<std::uint32_t>& needs) {
  const CpuSets parts = host.parts(binding.across);
  std::vector<std::vector<std::uint32_t>> needs_in(parts.size());
  for (std::size_t i = 0; i < needs.size(); ++i)
    needs_in[position_of(binding, parts.size(), i, needs.size()).part].push_back(needs[i]);
  std::vector<CpuSets> divided;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    auto sets = divide(host.within(parts[part]), needs_in[part]);
    if (!sets) return std::nullopt;
    divided.push_back(std::move(*sets));
  }
  CpuSets sets;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    const Position position = position_of(binding, parts.size(), i, needs.size());
    sets.push_back(divided[position.part][position.offset]);
  }
  return sets;
}

}  // namespace

bool Binding::needs_topology(std::uint32_t most_ranks) const {
  return (to ? to != Level::kNone : most_ranks > 1) || across != Level::kNone ||
         threads_per_core != 0 || within || !listed.empty() || memory.is_local;
}

Result<Topology> usable_part(const Binding& binding, const Topology& host) {
  return cpus_named(binding.within.value_or(ListedCpus{}), host).map([&](const CpuSet& cpus) {
    const Topology part = host.within(cpus);
    return binding.threads_per_core == 0 ? part
                                         : part.with_threads_per_core(binding.threads_per_core);
  });
}

Result<CpuSets> bind_ranks(const Binding& binding, const Topology& host,
                           std::span<const LocalRank> ranks) {
  if (host.cores.empty()) return CpuSets(ranks.size());
  if (!binding.listed.empty()) return bind_as_listed(binding, host, ranks);
  return usable_part(binding, host).map([&](const Topology& usable) {
    if (binding.to.value_or(Level::kNone) != Level::kNone)
      return bind_to_level(*binding.to, binding, usable, ranks.size());
    std::vector<std::uint32_t> needs;
    for (const LocalRank& rank : ranks) needs.push_back(rank.cpus);
    std::optional<CpuSets> sets;
    if (!binding.to && binding.across != Level::kNone) sets = divide_across(binding, usable, needs);
    if (!binding.to && !sets && ranks.size() > 1) sets = divide(usable, needs);
    return sets.value_or(CpuSets(ranks.size(), usable == host ? CpuSet{} : usable.cpus()));
  });
}

std::vector<std::uint32_t> memory_nodes_for(const MemoryBinding& binding, const Topology& host,
                                            std::uint32_t local_rank, const CpuSet& cpus) {
  if (!binding.listed.empty()) return binding.listed[local_rank % binding.listed.size()];
  std::vector<std::uint32_t> nodes;
  for (const Core& core : host.cores) {
    if (binding.is_local && (cpus.empty() || overlap(core.cpus, cpus)))
      add_to(nodes, {core.numa_node});
  }
  return nodes;
}

std::string locality_of(const Topology& host, const CpuSet& cpus) {
  using enum Level;
  constexpr auto kLabels = std::to_array<std::pair<std::string_view, Level>>({{"SK", kSocket},
                                                                              {"L3", kL3Cache},
                                                                              {"L2", kL2Cache},
                                                                              {"L1", kCore},
                                                                              {"CR", kCore},
                                                                              {"HT", kThread},
                                                                              {"NM", kNuma}});
  Strings fields;
  for (const auto& [label, level] : kLabels) {
    const CpuSets parts = host.parts(level);
    std::vector<std::uint32_t> numbers;
    for (std::uint32_t i = 0; i < parts.size(); ++i) {
      if (overlap(cpus, parts[i])) numbers.push_back(i);
    }
    fields.push_back(fmt::format("{}{}", label, fold_numbers(numbers)));
  }
  return join(fields, ":");
}

}  // namespace muster::resource
