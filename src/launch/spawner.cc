#include "launch/spawner.h"

#include <fmt/core.h>

namespace muster::launch {

Spawner::Spawner(HostPool& pool, const Plan& plan, const Worlds& worlds, Handlers handlers)
    : pool_(pool), plan_(plan), worlds_(worlds), handlers_(std::move(handlers)) {}

void Spawner::on(HostId from, const wire::Spawn& spawn) {
  const std::vector<Worlds::Offer> offered = offers();
  const auto hosts = worlds_.place_spawn(spawn, offered);
  if (!hosts) {
    handlers_.on_refused(
        fmt::format("{} cannot spawn: {}", verdict::name_rank(spawn.parent), hosts.error().text()));
    return pool_.send(from, wire::Answer{spawn.question, /*ok=*/false});
  }
  bool must_wait = false;
  for (const HostId host : *hosts) {
    if (offered[number(host)].is_joined) continue;
    pool_.request_host(host);
    must_wait = true;
  }
  if (must_wait) {
    waiting_.emplace_back(from, spawn);
  } else if (const auto layout = handlers_.start(from, spawn, *hosts)) {
    pool_.send(from, wire::Answer{.question = spawn.question, .layouts = {*layout}});
  } else {
    pool_.send(from, wire::Answer{spawn.question, /*ok=*/false});
  }
}

void Spawner::retry() {
  for (const auto& [from, spawn] : std::exchange(waiting_, {})) on(from, spawn);
}

std::vector<Worlds::Offer> Spawner::offers() const {
  const RollCall& roll_call = pool_.roll_call();
  std::vector<Worlds::Offer> offered;
  for (std::size_t i = 0; i < plan_.hosts.size(); ++i) {
    const auto host = id_at<HostId>(i);
    offered.push_back({.capacity = roll_call.capacity_of(host),
                       .is_joined = roll_call.is_available(host),
                       .is_spare = i >= plan_.roll_call.need.hosts,
                       .is_gone = roll_call.is_rejected(host)});
  }
  return offered;
}

std::uint32_t Spawner::universe_size() const {
  std::uint64_t total = 0;
  for (const Worlds::Offer& offer : offers()) {
    if (offer.is_joined || (!offer.is_spare && !offer.is_gone)) total += offer.capacity;
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(total, model::kMaxRanks));
}

}  // namespace muster::launch
