#pragma once

#include <array>

#include "client/client.h"

/// The processes of a running job, which sstat measures and scancel signals. Both do so by running
/// muster-tasks on the job's nodes.
namespace muster::slurm {

/// Sizes are in bytes, and CPU time is in milliseconds.
enum class Measure : std::uint8_t { kVirtual, kPeakResident, kPageFaults, kCpu, kRead, kWritten };

/// One rank with its children, or the script with all that belongs to no step.
struct Task {
  std::string step;
  std::uint32_t rank = 0;
  std::string node;
  std::array<std::uint64_t, 6> used{};  ///< By Measure.
  Strings pids;
};

Result<std::vector<Task>> measure_tasks(client::Client& cluster, const model::Job& job);

/// Gives how many processes the step had.
Result<std::size_t> signal_step(client::Client& cluster, const model::Job& job,
                                const std::string& step, int signal);

}  // namespace muster::slurm
