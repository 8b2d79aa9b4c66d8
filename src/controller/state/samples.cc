#include "controller/state/samples.h"

namespace muster::controller {

void Samples::note(const std::string& node, protocol::UsageSample sample, Instant now) {
  sample.usage = bounded(sample.usage);
  sample.profile = bounded(std::move(sample.profile), node);
  OfJob& job = jobs_[sample.id.job];
  job.by_node[node] = {std::move(sample), now};
}

std::optional<protocol::UsageSample> Samples::take(JobId job, const std::string& node) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return std::nullopt;
  auto taken = found->second.by_node.extract(node);
  if (found->second.by_node.empty()) jobs_.erase(found);
  return taken ? std::optional(std::move(taken.mapped().sample)) : std::nullopt;
}

void Samples::add_to(model::Job& shown) const {
  const auto found = jobs_.find(shown.id);
  if (found == jobs_.end() || !shown.attempt().started) return;
  model::Attempt& attempt = shown.attempts.back();
  Duration covered{};
  for (const auto& [node, received] : found->second.by_node) {
    attempt.usage += received.sample.usage;
    covered += received.at - *attempt.started;
  }
  attempt.sampled = *attempt.started + covered / std::ssize(found->second.by_node);
  if (attempt.steps.empty()) return;
  const auto sampled = of_steps(shown.id);
  for (model::Step& step : attempt.steps) {
    if (step.usage.ranks == 0 && sampled.contains(step.number))
      step.usage = sampled.at(step.number);
  }
}

void Samples::add_to(model::Profile& profile, JobId job) const {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return;
  Duration covered = Duration::max();
  for (const auto& [node, received] : found->second.by_node) {
    profile += received.sample.profile;
    covered = std::min(covered, received.sample.profile.series.length);
  }
  // The nodes sample at different moments, so the latest points lack some of them.
  model::UsageSeries& series = profile.series;
  if (covered == series.length || covered < series.interval()) return;
  series.points.resize(static_cast<std::size_t>(covered / series.interval()));
  series.length = covered - covered % series.interval();
}

std::map<std::uint32_t, model::StepUsage> Samples::of_steps(JobId job) const {
  std::map<std::uint32_t, model::StepUsage> steps;
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return steps;
  for (const auto& [node, received] : found->second.by_node) {
    for (const model::TaskUsage& task : received.sample.profile.tasks) {
      if (task.name.step && task.name.rank)
        steps[*task.name.step].add(*task.name.rank, node, task.usage);
    }
  }
  return steps;
}

model::StepUsage Samples::of_step(JobId job, std::uint32_t step) const {
  return of_steps(job)[step];
}

bool Samples::renews_watch(JobId job, Instant now) {
  const auto found = jobs_.find(job);
  // After our own restart there may be no sample yet, and the nodes are to send one soon.
  if (found == jobs_.end()) return true;
  Instant& watched = found->second.watched;
  if (now >= watched && now - watched < protocol::WatchUsage::kLasts / 2) return false;
  watched = now;
  return true;
}

}  // namespace muster::controller
