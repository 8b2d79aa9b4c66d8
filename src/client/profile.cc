#include "client/profile.h"

#include "model/usage_advice.h"
#include "wire/codec.h"

namespace muster::client {
namespace {

template <class Found>
Result<Found> probe(Client& cluster, const protocol::ProbeJob& call) {
  return cluster.call(call).and_then([](const protocol::CommandEnded& ended) -> Result<Found> {
    if (!ended.status.ok()) return fail({.cause = std::string(trim(ended.errors))});
    if (auto found = wire::decode<Found>(ended.output)) return std::move(*found);
    return fail({.cause = "its first node's answer makes no sense"});
  });
}

Json::Object task_json(const model::TaskUsage& task, bool is_live) {
  const auto if_live = [&](const auto& value) { return is_live ? Json(value) : Json(); };
  return {{"step", task.name.step},
          {"rank", task.name.rank},
          {"node", task.node},
          {"program", task.program},
          {"cpu_time_s", in_seconds(task.usage.cpu_time)},
          {"peak_memory_bytes", task.usage.peak_memory_bytes},
          {"read_bytes", task.usage.read_bytes},
          {"written_bytes", task.usage.written_bytes},
          {"cpu_percent", if_live(task.cpu_percent)},
          {"memory_bytes", if_live(task.memory_bytes)},
          {"read_bytes_a_second", if_live(task.read_bytes_a_second)},
          {"written_bytes_a_second", if_live(task.written_bytes_a_second)},
          {"gpu_percent", task.gpu_percent},
          {"gpu_memory_bytes", if_live(task.gpu_memory_bytes)}};
}

}  // namespace

Result<ProfiledJob> fetch_profile(Client& cluster, const model::JobName& name) {
  auto answer = cluster.call(protocol::ShowProfile{name});
  if (!answer) return fail(answer.error());
  return cluster.call(protocol::Explain{name}).map([&](protocol::Explanation explanation) {
    return ProfiledJob{std::move(explanation.view.job), std::move(answer->profile)};
  });
}

std::vector<Rates> rates_of(const model::UsageSeries& series) {
  std::vector<Rates> all;
  for (std::size_t i = 0; i < series.points.size(); ++i) {
    if (i != 0 && series.span_of(i) < series.interval() / 4) break;
    const model::UsageSeries::Point& point = series.points[i];
    const double seconds = in_seconds(series.span_of(i));
    const auto bytes = [](std::uint64_t kib) { return static_cast<double>(kib) * kKiB; };
    all.push_back({in_seconds(point.cpu_time) / seconds, bytes(point.memory_kib),
                   bytes(point.read_kib) / seconds, bytes(point.written_kib) / seconds,
                   in_seconds(point.gpu_time) / seconds});
  }
  return all;
}

Json::Object to_json(const ProfiledJob& profiled, Instant now) {
  const auto& [job, profile] = profiled;
  const model::Attempt& attempt = job.attempt();
  Json::Array series;
  for (const Rates& rates : rates_of(profile.series)) {
    series.emplace_back(Json::Object{{"cpus", rates.cpus},
                                     {"memory_bytes", rates.memory_bytes},
                                     {"read_bytes_a_second", rates.read_bytes},
                                     {"written_bytes_a_second", rates.written_bytes},
                                     {"gpus", attempt.usage.gpu_time ? Json(rates.gpus) : Json()}});
  }
  Json::Array tasks;
  for (const model::TaskUsage& task : profile.tasks)
    tasks.emplace_back(task_json(task, attempt.sampled.has_value()));
  Json::Array gpus;
  for (const model::GpuUsage& gpu : profile.gpus) {
    gpus.emplace_back(Json::Object{{"node", gpu.node},
                                   {"id", gpu.id},
                                   {"percent", gpu.percent},
                                   {"memory_bytes", gpu.memory_bytes},
                                   {"total_memory_bytes", gpu.total_memory_bytes}});
  }
  const resource::Amounts given = resources_of(attempt);
  return {{"summary", text_or_null(usage_line(job, now))},
          {"sampled", time_or_null(attempt.sampled)},
          {"given", Json::Object{{"cpus", given.cpus},
                                 {"memory_bytes", given.memory_mib * kMiB},
                                 {"gpus", given.gpus}}},
          {"interval_s", in_seconds(profile.series.interval())},
          {"series", std::move(series)},
          {"tasks", std::move(tasks)},
          {"tasks_left_out", profile.tasks_left_out},
          {"gpus", std::move(gpus)}};
}

Result<verdict::Assessment> assess_job(Client& cluster, JobId job) {
  return probe<verdict::Assessment>(cluster, {{job}, protocol::Probe::Aim::kAssessment});
}

Result<verdict::JobStacks> stacks_of_job(Client& cluster, const model::JobName& name) {
  return probe<verdict::JobStacks>(cluster, {name, protocol::Probe::Aim::kStacks});
}

}  // namespace muster::client
