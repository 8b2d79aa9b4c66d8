#include "launch/sampler.h"

namespace muster::launch {
namespace {

constexpr Duration kAnswerLimit = 1min;

}  // namespace

Sampler::Sampler(os::EventLoop& loop, HostPool& pool, const Plan& plan, const Worlds& worlds)
    : loop_(loop), pool_(pool), plan_(plan), worlds_(worlds) {}

void Sampler::sample(wire::SampleRanks request, OnSamples on_samples) {
  const std::vector<HostId> hosts = worlds_.busy_hosts();
  request.round = ++round_count_;
  Round& round = rounds_[request.round];
  round.awaited.insert(hosts.begin(), hosts.end());
  round.on_samples = std::move(on_samples);
  round.deadline = loop_.after(hosts.empty() ? 0ms : request.watch + kAnswerLimit,
                               [this, id = request.round] { close(id); });
  pool_.send(hosts, request);
}

void Sampler::on(HostId from, const wire::RankSamples& answer) {
  const auto found = rounds_.find(answer.round);
  if (found == rounds_.end() || found->second.awaited.erase(from) == 0) return;
  wire::RankSamples& gathered = found->second.gathered;
  gathered.samples.insert(gathered.samples.end(), answer.samples.begin(), answer.samples.end());
  gathered.hosts.resize(gathered.samples.size(), plan_.name_of(from));
  if (found->second.awaited.empty()) close(answer.round);
}

void Sampler::close(std::uint32_t id) {
  Round round = std::move(rounds_.extract(id).mapped());
  for (const HostId host : round.awaited) {
    for (const ProcessId process : worlds_.running_on(host))
      round.gathered.samples.push_back({process});
    round.gathered.hosts.resize(round.gathered.samples.size(), plan_.name_of(host));
  }
  round.on_samples(std::move(round.gathered));
}

}  // namespace muster::launch
