#pragma once

#include "verdict/slow/tasks.h"
#include "verdict/verdict.h"

namespace muster::verdict {

/// What holds a running job back. The labels are part of the JSON format.
enum class Bottleneck : std::uint8_t {
  kNone,
  kUnknown,
  kStuck,
  kSlowRank,
  kSlowNode,
  kSharedCore,
  kIdleCpus,
  kIdleGpus,
  kSwapping,
  kFilesystem,
  kCommunication,
};

MUSTER_LABELS(Bottleneck, {kNone, "none"}, {kUnknown, "unknown"}, {kStuck, "stuck"},
              {kSlowRank, "slow-rank"}, {kSlowNode, "slow-node"}, {kSharedCore, "shared-core"},
              {kIdleCpus, "idle-cpus"}, {kIdleGpus, "idle-gpus"}, {kSwapping, "swapping"},
              {kFilesystem, "filesystem"}, {kCommunication, "communication"})

struct Assessment {
  Bottleneck bottleneck = Bottleneck::kNone;
  std::vector<std::uint32_t> ranks;  ///< Those that it is about.
  bool stands_still = false;         ///< Nothing in the job made progress.
  Verdict verdict;                   ///< It has no cause, since the job has not ended.
  MUSTER_FIELDS({1, bottleneck}, {2, ranks}, {3, stands_still}, {4, verdict})
};

/// Names the one thing that most holds the job back. Causes are tried before their effects: a rank
/// that shares a core is also one that others wait for, and they may leave CPUs idle meanwhile.
Assessment assess(std::span<const NodeProbe> nodes);

// The parts of `assess`. Each gives nothing if it finds nothing.

/// Sets the ranks and the hosts, and the stack of a task that is named alone.
Assessment blaming(Bottleneck bottleneck, const ProbedTasks& tasks, std::string summary,
                   std::string advice);
std::string percent(double share);

// In waiting.cc.
bool stands_still(std::span<const NodeProbe> nodes);
Assessment describe_standstill(const ProbedTasks& tasks);
std::optional<Assessment> find_slow_rank(const ProbedTasks& tasks);
std::optional<Assessment> find_communication(const ProbedTasks& tasks);

// In starving.cc.
std::optional<Assessment> find_swapping(const ProbedTasks& tasks);
std::optional<Assessment> find_blocked(const ProbedTasks& tasks);
std::optional<Assessment> find_blocked_for(double share, const ProbedTasks& tasks);
std::optional<Assessment> find_contention(const ProbedTasks& tasks);
std::optional<Assessment> find_slow_cpus(const ProbedTasks& tasks);

}  // namespace muster::verdict
