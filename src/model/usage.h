#pragma once

#include <optional>

#include "base/fields.h"
#include "base/text.h"
#include "base/units.h"

struct rusage;

/// What jobs, steps and ranks have used.
namespace muster::model {

struct Usage {
  Duration cpu_time{};
  std::uint64_t peak_memory_bytes = 0;  ///< For a job: on any one node, without the page cache.
  Duration system_time{};               ///< The part of `cpu_time` that was spent in the kernel.
  std::uint64_t read_bytes = 0;         ///< From storage, so not what the page cache had.
  std::uint64_t written_bytes = 0;
  std::optional<Duration> gpu_time;  ///< For which GPUs were busy. Empty if none was measured.

  /// Adds the counts, and keeps the higher peak.
  Usage& operator+=(const Usage& more);

  friend bool operator==(const Usage&, const Usage&) = default;
  MUSTER_FIELDS({1, cpu_time}, {2, peak_memory_bytes}, {3, system_time}, {4, read_bytes},
                {5, written_bytes}, {6, gpu_time})
};

/// The peak is that of the largest process.
Usage usage_from(const rusage& used);

/// What `whole` has beyond `part`, with the peak of `whole`. No count is negative.
Usage excess(const Usage& whole, const Usage& part);

/// Cuts what a node or a job has reported to values that can be summed without overflow.
Usage bounded(Usage usage);

/// The rank of a step that has the most, or the least, of something.
struct Extreme {
  std::uint64_t value = 0;
  std::uint32_t rank = 0;
  std::string node;
  friend bool operator==(const Extreme&, const Extreme&) = default;
  MUSTER_FIELDS({1, value}, {2, rank}, {3, node})
};

struct StepUsage {
  struct Extremes {
    Extreme most_memory;
    Extreme least_cpu;  ///< In milliseconds.
    Extreme most_read;
    Extreme most_written;
    friend bool operator==(const Extremes&, const Extremes&) = default;
    MUSTER_FIELDS({1, most_memory}, {2, least_cpu}, {3, most_read}, {4, most_written})
  };

  std::uint32_t ranks = 0;  ///< How many were measured.
  Usage total;              ///< Its peak is the sum of the ranks' peaks.
  Extremes extremes;

  void add(std::uint32_t rank, const std::string& node, const Usage& used);

  friend bool operator==(const StepUsage&, const StepUsage&) = default;
  MUSTER_FIELDS({1, ranks}, {2, total}, {3, extremes})
};

StepUsage bounded(StepUsage usage);

/// Which of a job's tasks a process belongs to.
struct TaskName {
  std::optional<std::uint32_t> step;  ///< Set under srun.
  std::string world;                  ///< Tells launches apart, where their launcher names them.
  std::optional<std::uint32_t> rank;  ///< Empty for the script, with all that is in no rank.

  friend auto operator<=>(const TaskName&, const TaskName&) = default;
  MUSTER_FIELDS({1, step}, {2, world}, {3, rank})
};

/// A rank with its children, or the script. The rates are those since the sample before.
struct TaskUsage {
  TaskName name;
  std::string node;
  std::string program;
  Usage usage;
  std::uint32_t cpu_percent = 0;  ///< Of one CPU.
  std::uint64_t memory_bytes = 0;
  std::uint64_t read_bytes_a_second = 0;
  std::uint64_t written_bytes_a_second = 0;
  std::optional<std::uint32_t> gpu_percent;  ///< Of the GPUs that it has open, whoever uses them.
  std::uint64_t gpu_memory_bytes = 0;

  friend bool operator==(const TaskUsage&, const TaskUsage&) = default;
  MUSTER_FIELDS({1, name}, {2, node}, {3, program}, {4, usage}, {5, cpu_percent}, {6, memory_bytes},
                {7, read_bytes_a_second}, {8, written_bytes_a_second}, {9, gpu_percent},
                {10, gpu_memory_bytes})
};

struct GpuUsage {
  std::string node;
  std::string id;
  std::optional<std::uint32_t> percent;  ///< The driver does not say for a MIG instance.
  std::uint64_t memory_bytes = 0;
  std::uint64_t total_memory_bytes = 0;

  friend bool operator==(const GpuUsage&, const GpuUsage&) = default;
  MUSTER_FIELDS({1, node}, {2, id}, {3, percent}, {4, memory_bytes}, {5, total_memory_bytes})
};

}  // namespace muster::model
