#include "launch/spawner.h"

#include <fmt/core.h>

namespace muster::launch {

Spawner::Spawner(Fleet& fleet, const Plan& plan, const Worlds& worlds, Handlers handlers)
    : fleet_(fleet), plan_(plan), worlds_(worlds), handlers_(std::move(handlers)) {}

void Spawner::on(HostId from, const wire::Spawn& spawn) {
  const std::vector<Worlds::Offer> offered = offers();
  const auto hosts = worlds_.place_spawn(spawn, offered);
  if (!hosts) {
    handlers_.on_refused(
        fmt::format("{} cannot spawn: {}", verdict::name_rank(spawn.parent), hosts.error().text()));
    return fleet_.send(from, wire::Answer{spawn.question, /*ok=*/false});
  }
  bool must_wait = false;
  for (const HostId host : *hosts) {
    if (offered[number(host)].is_joined) continue;
    fleet_.summon(host);
    must_wait = true;
  }
  if (must_wait) {
    waiting_.emplace_back(from, spawn);
  } else if (const auto layout = handlers_.start(from, spawn, *hosts)) {
    fleet_.send(from, wire::Answer{.question = spawn.question, .layouts = {*layout}});
  } else {
    fleet_.send(from, wire::Answer{spawn.question, /*ok=*/false});
  }
}

void Spawner::retry() {
  for (const auto& [from, spawn] : std::exchange(waiting_, {})) on(from, spawn);
}

std::vector<Worlds::Offer> Spawner::offers() const {
  const RollCall& roll_call = fleet_.roll_call();
  std::vector<Worlds::Offer> offered;
  for (std::size_t i = 0; i < plan_.hosts.size(); ++i) {
    const auto host = id_at<HostId>(i);
    offered.push_back({.room = roll_call.room_of(host),
                       .is_joined = roll_call.is_available(host),
                       .is_spare = i >= plan_.roll_call.need.hosts,
                       .is_gone = roll_call.is_rejected(host)});
  }
  return offered;
}

std::uint32_t Spawner::universe_size() const {
  std::uint64_t total = 0;
  for (const Worlds::Offer& offer : offers()) {
    if (offer.is_joined || (!offer.is_spare && !offer.is_gone)) total += offer.room;
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(total, request::kMaxRanks));
}

}  // namespace muster::launch
