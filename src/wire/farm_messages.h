#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fields.h"
#include "base/ids.h"
#include "base/units.h"
#include "resource/amounts.h"
#include "verdict/reading.h"
#include "verdict/reports.h"

/// What the leader of a farm and its shepherds say to each other, once they have joined.
namespace muster::wire {

/// This shepherd is to run tasks. It answers with an Inventory.
struct OpenFarm {
  static constexpr std::string_view kKind = "open-farm";
  std::uint32_t slots = 0;  ///< 0 to leave it to the host.
  MUSTER_FIELDS({1, slots})
};

struct Inventory {
  static constexpr std::string_view kKind = "inventory";
  std::string host;
  std::uint32_t slots = 0;
  std::uint64_t memory_bytes = 0;
  std::uint32_t gpus = 0;
  MUSTER_FIELDS({1, host}, {2, slots}, {3, memory_bytes}, {4, gpus})
};

/// What one task takes of a host.
struct Needs {
  std::uint32_t cpus = 0;          ///< For each rank. 0 if it did not say, which takes one slot.
  std::uint32_t ranks = 0;         ///< 0 for a plain process.
  std::uint64_t memory_bytes = 0;  ///< 0 for no limit.
  std::uint32_t gpus = 0;
  Duration time_limit{};  ///< 0 for none.

  std::uint32_t slots() const { return (cpus == 0 ? 1 : cpus) * (ranks == 0 ? 1 : ranks); }
  resource::Amounts amounts() const { return {slots(), (memory_bytes + kMiB - 1) / kMiB, gpus}; }
  friend auto operator<=>(const Needs&, const Needs&) = default;
  MUSTER_FIELDS({1, cpus}, {2, ranks}, {3, memory_bytes}, {4, gpus}, {5, time_limit})
};

struct Task {
  TaskId id{};
  Strings arguments;
  Environment variables;
  Needs needs;
  MUSTER_FIELDS({1, id}, {2, arguments}, {3, variables}, {4, needs})
};

/// The tasks start in this order, as slots come free.
struct RunTasks {
  static constexpr std::string_view kKind = "run-tasks";
  std::vector<Task> tasks;
  MUSTER_FIELDS({1, tasks})
};

/// The leader gives Credit for these bytes once it has stored them.
struct TaskOutput {
  static constexpr std::string_view kKind = "task-output";
  TaskId task{};
  std::string out;
  std::string err;
  MUSTER_FIELDS({1, task}, {2, out}, {3, err})
};

struct TaskEnd {
  enum class Limit : std::uint8_t { kNone = 0, kTime = 1, kMemory = 2 };

  TaskOutput rest;  ///< Names the task.
  std::uint64_t microseconds = 0;
  ExitStatus status;
  Limit exceeded = Limit::kNone;
  std::optional<verdict::HostProblem> problem;  ///< It could not be started.
  std::string memory_kill;
  std::vector<verdict::Tail> tails;  ///< Of its stderr and stdout, if it failed.

  std::string killed;  ///< What it had left running for too long.
  bool ok() const { return status.ok() && exceeded == Limit::kNone && killed.empty(); }
  MUSTER_FIELDS({1, rest}, {2, microseconds}, {3, status}, {4, exceeded}, {5, problem},
                {6, memory_kill}, {8, killed}, {9, tails})
};

struct TasksEnded {
  static constexpr std::string_view kKind = "tasks-ended";
  std::vector<TaskEnd> ended;
  std::vector<TaskId> returned;  ///< They found no free slot soon, and have not run.
  MUSTER_FIELDS({1, ended}, {2, returned})
};

}  // namespace muster::wire
