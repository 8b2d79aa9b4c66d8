#include "launch/worlds.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/host_list.h"

namespace muster::launch {

Worlds::Worlds(Strings host_names)
    : host_names_(std::move(host_names)), running_(host_names_.size()) {}

const wire::Layout& Worlds::add(const std::vector<HostId>& host_of_rank,
                                std::vector<std::uint32_t> program_sizes,
                                std::uint32_t universe_size, std::optional<ProcessId> parent) {
  const auto id = id_at<WorldId>(worlds_.size());
  World& world = worlds_[id];
  world.layout = {
      .world = id,
      .program_sizes = std::move(program_sizes),
      .universe_size = std::max(universe_size, static_cast<std::uint32_t>(host_of_rank.size())),
      .parent = parent};
  // MPICH insists that each world number its hosts from 0, in order of appearance.
  std::map<HostId, std::uint32_t> positions;
  for (const HostId host : host_of_rank) {
    const auto [position, is_new] = positions.emplace(host, world.hosts.size());
    if (is_new) {
      world.hosts.push_back(host);
      world.layout.hosts.push_back(host_names_[number(host)]);
    }
    running_[number(host)].insert({id, id_at<Rank>(world.running++)});
    world.layout.host_of_rank.push_back(position->second);
  }
  running_count_ += world.running;
  return world.layout;
}

bool Worlds::on_ended(ProcessId process) {
  const auto host = host_of(process);
  if (!host || running_[number(*host)].erase(process) == 0) return false;
  --running_count_;
  return --worlds_.at(process.world).running == 0;
}

const wire::Layout* Worlds::layout_of(WorldId world) const {
  const auto found = worlds_.find(world);
  return found == worlds_.end() ? nullptr : &found->second.layout;
}

std::optional<HostId> Worlds::host_of(ProcessId process) const {
  const wire::Layout* layout = layout_of(process.world);
  if (layout == nullptr || number(process.rank) >= layout->host_of_rank.size()) return std::nullopt;
  return worlds_.at(process.world).hosts[layout->host_of_rank[number(process.rank)]];
}

std::vector<HostId> Worlds::hosts_of(std::span<const ProcessId> members) const {
  std::set<HostId> hosts;
  for (const ProcessId member : members) {
    if (const auto host = host_of(member)) {
      hosts.insert(*host);
    } else if (const auto world = worlds_.find(member.world); world != worlds_.end()) {
      hosts.insert(world->second.hosts.begin(), world->second.hosts.end());
    }
  }
  return {hosts.begin(), hosts.end()};
}

bool Worlds::is_alive(WorldId world) const {
  return worlds_.contains(world) && worlds_.at(world).running > 0;
}

bool Worlds::all_ended() const { return running_count_ == 0; }

std::vector<HostId> Worlds::busy_hosts() const {
  std::vector<HostId> hosts;
  for (std::size_t i = 0; i < running_.size(); ++i) {
    if (!running_[i].empty()) hosts.push_back(id_at<HostId>(i));
  }
  return hosts;
}

Result<std::vector<HostId>> Worlds::hosts_named(const std::string& list, ProcessId parent) const {
  const auto named = model::parse_host_list(list);
  if (!named) return fail(named.error());
  std::vector<HostId> hosts;
  for (const model::Host& host : *named) {
    auto found = std::ranges::find(host_names_, host.name);
    if (found == host_names_.end()) {
      found = std::ranges::find(host_names_, short_host_name(host.name), short_host_name);
    }
    if (found != host_names_.end()) {
      hosts.push_back(id_at<HostId>(static_cast<std::size_t>(found - host_names_.begin())));
    } else if (host.name == "localhost" && host_of(parent)) {
      hosts.push_back(*host_of(parent));
    } else {
      return fail({.cause = fmt::format("{} is not one of the job's hosts, which are {}", host.name,
                                        fold_hosts(host_names_))});
    }
  }
  return hosts;
}

Result<std::vector<HostId>> Worlds::place_spawn(const wire::Spawn& spawn,
                                                std::span<const Offer> offers) const {
  constexpr std::size_t kMaxSpawnedRanks = 100'000;
  std::size_t total = 0;
  std::vector<std::size_t> first_ranks;
  for (const wire::SpawnProgram& spawned : spawn.programs) {
    first_ranks.push_back(std::exchange(total, total + spawned.program.ranks));
    if (spawned.program.ranks == 0 || total > kMaxSpawnedRanks) {
      return fail({.cause = fmt::format("a spawn must have from 1 to {} ranks", kMaxSpawnedRanks)});
    }
  }
  if (total == 0) return fail({.cause = "it names no program"});

  std::vector<std::size_t> taken;
  taken.reserve(running_.size());
  for (const auto& running : running_) taken.push_back(running.size());
  const auto crowding = [&](HostId host) {
    const Offer& offer = offers[number(host)];
    const double load = static_cast<double>(taken[number(host)]) / std::max(offer.capacity, 1U);
    return std::pair(taken[number(host)] < offer.capacity ? 0 : load, !offer.is_joined);
  };

  // Programs that name their hosts choose first, or the others could take their slots.
  std::vector<std::size_t> order(spawn.programs.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](auto i) { return !spawn.programs[i].host.empty(); });

  std::vector<HostId> placed(total);
  for (const std::size_t index : order) {
    const auto& [program, asked] = spawn.programs[index];
    auto choices = asked.empty() ? std::vector<HostId>{} : hosts_named(asked, spawn.parent);
    if (!choices) return choices;
    for (std::size_t i = 0; asked.empty() && i < offers.size(); ++i) {
      if (!offers[i].is_spare || offers[i].is_joined) choices->push_back(id_at<HostId>(i));
    }
    std::erase_if(*choices, [&](HostId host) { return offers[number(host)].is_gone; });
    if (choices->empty()) {
      return fail({.cause = fmt::format("{} cannot be used", asked.empty() ? "the hosts" : asked)});
    }
    for (HostId& host : std::span(placed).subspan(first_ranks[index], program.ranks)) {
      host = std::ranges::min(*choices, {}, crowding);
      ++taken[number(host)];
    }
  }
  return placed;
}

}  // namespace muster::launch
