#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fields.h"
#include "base/ids.h"
#include "base/units.h"
#include "verdict/reports.h"

/// What the leader of a farm and its shepherds say to each other, once they have joined.
namespace muster::wire {

/// This shepherd is to run tasks. It answers with an Inventory.
struct OpenFarm {
  std::uint32_t slots = 0;  ///< 0 to leave it to the host.
  MUSTER_FIELDS(slots)
};

struct Inventory {
  std::string host;
  std::uint32_t slots = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t gpus = 0;
  MUSTER_FIELDS(host, slots, memory_bytes, gpus)
};

/// What one task takes of a host.
struct Needs {
  std::uint32_t cpus = 0;          ///< For each rank. 0 if it did not say, which takes one slot.
  std::uint32_t ranks = 0;         ///< 0 for a plain process.
  std::uint64_t memory_bytes = 0;  ///< 0 for no limit.
  std::uint32_t gpus = 0;
  Duration time_limit{};  ///< 0 for none.

  std::uint32_t slots() const { return (cpus == 0 ? 1 : cpus) * (ranks == 0 ? 1 : ranks); }
  friend auto operator<=>(const Needs&, const Needs&) = default;
  MUSTER_FIELDS(cpus, ranks, memory_bytes, gpus, time_limit)
};

struct Task {
  TaskId id{};
  Strings arguments;
  Environment variables;
  Needs needs;
  MUSTER_FIELDS(id, arguments, variables, needs)
};

/// They start in this order, as slots come free.
struct RunTasks {
  std::vector<Task> tasks;
  MUSTER_FIELDS(tasks)
};

/// The leader gives Credit for these bytes once it has stored them.
struct TaskOutput {
  TaskId task{};
  std::string out;
  std::string err;
  MUSTER_FIELDS(task, out, err)
};

struct TaskEnd {
  enum class Limit : std::uint8_t { kNone, kTime, kMemory };

  TaskOutput rest;  ///< Names the task.
  std::uint64_t microseconds = 0;
  ExitStatus status;
  Limit exceeded = Limit::kNone;
  std::optional<verdict::HostProblem> problem;  ///< It could not be started.
  std::string memory_kill;
  std::string last_words;

  bool ok() const { return status.ok() && exceeded == Limit::kNone; }
  MUSTER_FIELDS(rest, microseconds, status, exceeded, problem, memory_kill, last_words)
};

struct TasksEnded {
  std::vector<TaskEnd> ended;
  std::vector<TaskId> returned;  ///< They found no free slot soon, and have not run.
  MUSTER_FIELDS(ended, returned)
};

}  // namespace muster::wire
