#include "agent/keeper/usage_watch.h"

#include <sys/resource.h>

#include <algorithm>

#include "agent/keeper/meter_process.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

model::Usage usage_of_children() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return model::usage_from(used);
}

}  // namespace

Duration sampling_pause(Duration age, bool is_watched, Duration cost) {
  constexpr Duration kLongest = 30s;
  constexpr int kRestPerCost = 400;  // So it takes a quarter of a percent of a core.
  const Duration usual = std::clamp<Duration>(age / 10, 1s, is_watched ? 2s : kLongest);
  return std::max(usual, std::min<Duration>(kRestPerCost * cost, 10 * kLongest));
}

UsageWatch::UsageWatch(os::EventLoop& loop, const Assignment& assignment, MemoryWatch& memory,
                       OnSample on_sample)
    : loop_(loop),
      assignment_(assignment),
      memory_(memory),
      on_sample_(std::move(on_sample)),
      began_(os::since_boot()),
      before_(usage_of_children()),
      sample_{assignment.start.id} {
  wait_for_next();
}

model::Usage UsageWatch::reaped() const { return excess(usage_of_children(), before_); }

Duration UsageWatch::age() const { return os::since_boot() - began_; }

void UsageWatch::on(const protocol::WatchUsage&) {
  watched_until_ = age() + protocol::WatchUsage::kLasts;
  if (timer_) wait_for_next();
}

void UsageWatch::wait_for_next() {
  const Duration due = asked_at_ + sampling_pause(age(), age() < watched_until_, cost_);
  timer_ = loop_.after(std::max(due - age(), 0ms), [this] { ask(); });
}

void UsageWatch::ask() {
  timer_.cancel();
  asked_at_ = age();
  if (!meter_ && !start_meter()) return wait_for_next();
  // Taken before the meter looks, so that a process which is reaped meanwhile does not count twice.
  meter_->send(wire::encode(reaped()));
}

Result<void> UsageWatch::start_meter() {
  auto sockets = os::make_socket_pair();
  const auto order = os::make_memory_file(wire::encode(meter_order(assignment_)));
  if (!sockets || !order) return fail(sockets ? order.error() : sockets.error());
  os::Process process = meter_process(*order);
  process.fds[kMeterFd] = sockets->theirs.get();
  const auto on_frame = [this](std::string_view frame) {
    if (auto reading = wire::decode<MeterReading>(frame)) on_reading(std::move(*reading));
    wait_for_next();
  };
  const auto on_close = [this] {
    wait_for_next();
    meter_.reset();
  };
  return os::start(process).map([&](pid_t) {
    meter_ = std::make_unique<wire::Link>(loop_, wire::plain_stream(std::move(sockets->ours)),
                                          wire::Link::Handlers{on_frame, on_close});
  });
}

void UsageWatch::on_reading(MeterReading reading) {
  cost_ = reading.cost;
  reading.total.gpu_time = gpu_time_with(reading.gpus);
  latest_ = reading.total;
  advance_to(reading.total, memory_.take_recent_peak().value_or(reading.memory_bytes));
  if (std::ranges::any_of(reading.tasks,
                          [](const auto& task) { return task.name.rank.has_value(); }))
    last_ranks_ = reading.tasks;
  sample_.profile.tasks = std::move(reading.tasks);
  sample_.profile.gpus = std::move(reading.gpus);
  on_sample_(sample_);
}

/// The GPU time so far, if `gpus` have been this busy since the last sample. The meter cannot count
/// it, since it starts later than the job, and may be replaced.
std::optional<Duration> UsageWatch::gpu_time_with(const std::vector<model::GpuUsage>& gpus) const {
  const Duration since_last = age() - sample_.profile.series.length;
  std::optional<Duration> busy = sample_.usage.gpu_time;
  for (const model::GpuUsage& gpu : gpus) {
    if (gpu.percent) busy = busy.value_or(0ms) + since_last * *gpu.percent / 100;
  }
  return busy;
}

void UsageWatch::advance_to(const model::Usage& total, std::uint64_t memory_bytes) {
  model::Usage more = excess(total, sample_.usage);
  more.peak_memory_bytes = memory_bytes;
  sample_.usage += more;
  sample_.profile.series.extend(age(), {more.cpu_time, memory_bytes / kKiB, more.read_bytes / kKiB,
                                        more.written_bytes / kKiB, more.gpu_time.value_or(0ms)});
}

void UsageWatch::finish(protocol::Outcome& outcome) {
  timer_.cancel();
  meter_.reset();
  // The meter also sees processes that we never reap: logins, and those that nobody waited for.
  outcome.usage = reaped();
  outcome.usage += excess(latest_, outcome.usage);
  outcome.usage.peak_memory_bytes =
      std::max(outcome.usage.peak_memory_bytes, sample_.usage.peak_memory_bytes);
  if (sample_.profile.empty()) return;
  // The GPUs are taken to have gone on as they were at the last sample.
  outcome.usage.gpu_time = gpu_time_with(sample_.profile.gpus);
  const auto& points = sample_.profile.series.points;
  advance_to(outcome.usage, memory_.take_recent_peak().value_or(points.back().memory_kib * kKiB));
  if (!last_ranks_.empty()) sample_.profile.tasks = std::move(last_ranks_);
  outcome.profile = for_history(std::move(sample_.profile));
}

}  // namespace muster::agent
