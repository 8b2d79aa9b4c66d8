#pragma once

#include "agent/meter/census.h"
#include "agent/meter/gpu_watch.h"

namespace muster::agent {

/// Measures a job's part on this node, task by task.
class Meter {
 public:
  explicit Meter(const MeterOrder& order);

  /// `reaped` is what the processes that the keeper has waited for have used.
  MeterReading read(const model::Usage& reaped);

 private:
  model::TaskUsage measure(const model::TaskName& name, const std::vector<JobProcess>& processes,
                           const std::vector<GpuReading>& gpus) const;
  void add_rates(model::TaskUsage& task, Duration since_start, Duration since_last) const;

  const MeterOrder& order_;
  Census census_{order_};
  GpuWatch gpus_;
  std::map<model::TaskName, model::Usage> before_;
  model::Usage of_ended_ranks_;
  Duration last_read_;
  Duration own_cpu_time_{};
};

}  // namespace muster::agent
