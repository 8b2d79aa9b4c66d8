#pragma once

#include <map>
#include <memory>

#include "agent/meter/order.h"

namespace muster::agent {

/// What the job's GPUs have done since they were last asked about.
struct GpuReading {
  model::GpuUsage usage;                   ///< With the mean of the percentages.
  std::map<pid_t, std::uint64_t> holders;  ///< The memory of each process that has it open.
};

/// Asks NVML about a job's GPUs, on a thread that is left behind if the driver hangs. A percentage
/// covers at most the last second, so it asks more often than the job is sampled.
class GpuWatch {
 public:
  GpuWatch(const MeterOrder& order, Duration period);

  /// Leaves out a GPU of which the driver has said nothing lately.
  std::vector<GpuReading> take();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace muster::agent
