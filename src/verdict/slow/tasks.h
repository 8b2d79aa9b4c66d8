#pragma once

#include <functional>

#include "verdict/slow/probe.h"

/// Finding and naming the tasks of a probed job.
namespace muster::verdict {

/// It points into the probes.
struct ProbedTask {
  const NodeProbe* node = nullptr;
  const TaskProbe* probe = nullptr;

  const TaskProbe* operator->() const { return probe; }
  double share_waiting() const;
};

using ProbedTasks = std::vector<ProbedTask>;

ProbedTasks tasks_of(std::span<const NodeProbe> nodes);

ProbedTasks tasks_that(ProbedTasks tasks, const std::function<bool(const ProbedTask&)>& test);

/// The ranks of each launch, which may wait for one another.
std::vector<ProbedTasks> launches_among(const ProbedTasks& tasks);

Strings hosts_of(const ProbedTasks& tasks);

/// "ranks 0-2", "rank 3 of step 1", or for the script its program's name.
std::string name_tasks(const ProbedTasks& tasks);

/// The same, and " on n[1-2]".
std::string name_with_hosts(const ProbedTasks& tasks);

/// Tasks of one launch that are at the same place.
struct TaskGroup {
  ProbedTasks tasks;
  Stack stack;
  bool is_odd_one_out = false;
};

/// As merge_stacks orders them.
std::vector<TaskGroup> group_by_stack(const ProbedTasks& launch);

/// Where a job's ranks are, ready to be shown.
struct JobStacks {
  struct Member {
    std::uint32_t world = 0;  ///< Counts the job's launches.
    std::optional<std::uint32_t> rank;
    std::string host;
    MUSTER_FIELDS({1, world}, {2, rank}, {3, host})
  };
  struct Group {
    std::string title;
    std::vector<Member> members;
    bool is_odd_one_out = false;
    Strings stack;
    MUSTER_FIELDS({1, title}, {2, members}, {3, is_odd_one_out}, {4, stack})
  };

  std::vector<Group> groups;
  Strings notes;
  MUSTER_FIELDS({1, groups}, {2, notes})
};

/// Shows the script only where no rank runs.
JobStacks stacks_of(std::span<const NodeProbe> nodes);

/// "n[3-4] did not answer", or nothing.
Strings notes_on_silence(std::span<const NodeProbe> nodes);

}  // namespace muster::verdict
