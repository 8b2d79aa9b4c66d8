#pragma once

#include "agent/keeper/memory_watch.h"
#include "agent/meter/order.h"
#include "wire/link.h"

namespace muster::agent {

/// How long to wait for the next sample of an attempt that has run for `age`, where the last one
/// took `cost` of CPU time.
Duration sampling_pause(Duration age, bool is_watched, Duration cost);

/// Samples what an attempt uses on this node, and keeps its profile. A job that ends within a
/// second pays nothing for it.
class UsageWatch {
 public:
  using OnSample = std::function<void(const protocol::UsageSample&)>;

  /// To be made as the job starts. What the keeper's children used before is not the job's.
  UsageWatch(os::EventLoop& loop, const Assignment& assignment, MemoryWatch& memory,
             OnSample on_sample);

  void on(const protocol::WatchUsage& watch);

  /// Once all of the job's processes have been reaped.
  void finish(protocol::Outcome& outcome);

 private:
  model::Usage reaped() const;
  Duration age() const;
  void wait_for_next();
  void ask();
  Result<void> start_meter();
  void on_reading(MeterReading reading);
  std::optional<Duration> gpu_time_with(const std::vector<model::GpuUsage>& gpus) const;
  void advance_to(const model::Usage& total, std::uint64_t memory_bytes);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  MemoryWatch& memory_;
  OnSample on_sample_;
  Duration began_;
  model::Usage before_;
  protocol::UsageSample sample_;
  model::Usage latest_;  ///< Unlike the sample's, its counts may fall back.
  std::vector<model::TaskUsage> last_ranks_;
  Duration watched_until_{};
  Duration asked_at_{};
  Duration cost_{};
  std::unique_ptr<wire::Link> meter_;
  os::Subscription timer_;  ///< Not set while a reading is awaited.
};

}  // namespace muster::agent
