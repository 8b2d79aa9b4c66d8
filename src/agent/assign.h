#pragma once

#include <set>

#include "agent/attempt_file.h"

/// What an attempt gets of a node. Does no I/O.
namespace muster::agent {

struct NodeFacts {
  resource::Hardware hardware;  ///< As it was found.
  Cgroup cgroup;                ///< The parent of the jobs' groups.
  Strings keeper_groups;
  std::string config_file;
  std::uint64_t processes_for_jobs = 0;
  std::vector<std::uint32_t> bad_cards;  ///< Their GPUs are given to no new job.
  /// Whether a device file is there, and can be denied to a job.
  std::function<bool(const std::string& path)> can_deny = [](const std::string&) { return false; };
};

/// `busy` is what the node's other attempts have. The result has fewer GPUs than were asked for if
/// no more are free and working.
Assignment assign(protocol::StartAttempt start, const NodeFacts& node, resource::Share busy,
                  std::string token);

/// How the kernel is to rank the attempt's processes when the node is out of memory. Those of a job
/// that asked for none all go before any that were promised theirs.
int oom_score_adjustment(const Assignment& assignment);

}  // namespace muster::agent
