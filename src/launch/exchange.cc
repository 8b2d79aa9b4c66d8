#include "launch/exchange.h"

#include "wire/pairs.h"

namespace muster::launch {

Outbox Exchange::on(HostId from, const wire::Fence& fence) {
  const auto [entry, is_new] =
      fences_.try_emplace({fence.question.protocol, fence.question.number});
  PendingFence& pending = entry->second;
  if (is_new) pending.hosts = worlds_.hosts_of(fence.members);
  pending.arrived[from] = fence.data;
  if (pending.arrived.size() < pending.hosts.size()) return {};

  std::vector<HostId> hosts;
  std::string all;
  for (const auto& [host, data] : pending.arrived) {
    hosts.push_back(host);
    all += data;
  }
  if (fence.question.protocol == wire::Protocol::kPmi) all = wire::sorted_pairs(all);
  wire::Answer answer{.question = fence.question, .data = std::move(all)};
  std::set<WorldId> named;
  for (const ProcessId member : fence.members) {
    if (!fence.connects_worlds || !worlds_.is_alive(member.world) ||
        !named.insert(member.world).second) {
      continue;
    }
    answer.layouts.push_back(*worlds_.layout_of(member.world));
    told_[member.world].insert(hosts.begin(), hosts.end());
  }
  fences_.erase(entry);
  Outbox outbox;
  outbox.push_back({std::move(hosts), std::move(answer)});
  return outbox;
}

Outbox Exchange::on(HostId from, const wire::Fetch& fetch) {
  // A fetch that names a whole world asks for its layout, which is all that a host lacks.
  const auto host = worlds_.host_of(fetch.process);
  if (!host || !worlds_.is_alive(fetch.process.world)) {
    wire::Answer answer{fetch.question, /*ok=*/worlds_.is_alive(fetch.process.world)};
    if (answer.ok) {
      answer.layouts = {*worlds_.layout_of(fetch.process.world)};
      note_told(fetch.process.world, from);
    }
    return {{{from}, std::move(answer)}};
  }
  fetches_[++fetch_count_] = {from, fetch.question};
  return {{{*host}, wire::Fetch{{wire::Protocol::kPmix, fetch_count_}, fetch.process}}};
}

Outbox Exchange::on(HostId, const wire::Answer& fetched) {
  const auto asker = fetches_.extract(fetched.question.number);
  if (!asker) return {};
  return {{{asker.mapped().host}, wire::Answer{asker.mapped().question, fetched.ok, fetched.data}}};
}

Outbox Exchange::forget(WorldId world) {
  const ProcessId all{world, kEveryRank};
  std::set<HostId> hosts = std::move(told_[world]);
  told_.erase(world);
  for (const HostId host : worlds_.hosts_of({&all, 1})) hosts.insert(host);
  return {{{hosts.begin(), hosts.end()}, wire::ForgetWorld{world}}};
}

}  // namespace muster::launch
