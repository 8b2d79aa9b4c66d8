#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/units.h"
#include "verdict/reading.h"
#include "verdict/reports.h"

namespace muster::verdict {

struct RankRecord {
  RankReport report;
  std::string host;
  bool after_interruption = false;
};

/// The end of what a rank has printed.
struct RankOutput {
  std::string host;
  std::vector<Tail> tails;  ///< Of its stderr and its stdout.
  bool is_recent = false;   ///< It was still printing shortly before the first failure.
};

struct LostHost {
  std::string host;
  std::string how;  ///< Completes "n4 was lost: ...".
  std::vector<ProcessId> ranks;
};

/// The job was ended from outside, or by a limit.
struct Interruption {
  Cause cause = Cause::kCancelled;
  std::string summary;
  std::string advice;
  int exit_code = 1;
  std::optional<std::string> host;
};

struct Hang {
  Duration silence{};
  std::vector<RankSample> samples;
  std::map<ProcessId, std::string> hosts;
};

/// What the leader saw of one run of the ranks. Nothing in it has a time, for the hosts' clocks
/// need not agree.
struct RunRecord {
  std::string program;
  std::size_t rank_count = 0;
  std::size_t host_count = 0;
  std::vector<RankRecord> rank_records;  ///< In the order that each rank was first heard of.
  std::set<WorldId> worlds_in_mpi;
  std::vector<LostHost> lost_hosts;
  std::optional<Interruption> interruption;
  std::optional<Hang> hang;
  std::map<ProcessId, RankOutput> outputs;  ///< Of the ranks that printed anything.
  std::vector<Tail> files;                  ///< Those that the culprit had just written.
  std::string refused_spawn;  ///< The reason for the latest refusal, if there was one.
};

}  // namespace muster::verdict
