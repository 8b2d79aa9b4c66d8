#pragma once

#include "agent/cgroups.h"
#include "protocol/agent_messages.h"

/// What a keeper and muster-meter say to each other. The meter is a process apart because reading
/// /proc or asking a GPU's driver can hang.
namespace muster::agent {

/// The socket on which a meter is asked for readings. Each request is the model::Usage of the job's
/// processes that the keeper has reaped.
inline constexpr int kMeterFd = 3;

/// On the meter's stdin.
struct MeterOrder {
  struct Peer {
    std::string node;
    protocol::KeeperContact contact;
    MUSTER_FIELDS({1, node}, {2, contact})
  };

  std::string node;
  Cgroup cgroup;
  std::int32_t keeper = 0;  ///< Where there is no cgroup, its descendants are the job.
  UserId user{};
  std::optional<std::uint32_t> group;
  std::uint32_t cores = 0;
  resource::Gpus gpus;

  /// If set, it prints one NodeProbe, and ends.
  std::optional<protocol::Probe> probe;
  /// If set too, it has these probe as well, and prints what the probe's aim calls for.
  std::optional<std::vector<Peer>> peers;
  MUSTER_FIELDS({1, node}, {2, cgroup}, {3, keeper}, {4, user}, {5, group}, {6, cores}, {7, gpus},
                {8, probe}, {9, peers})
};

struct MeterReading {
  model::Usage total;              ///< Without a peak, or GPU time.
  std::uint64_t memory_bytes = 0;  ///< Summed over processes, which may share some of it.
  std::vector<model::TaskUsage> tasks;
  std::vector<model::GpuUsage> gpus;
  Duration cost{};  ///< The CPU time that this reading took.
  MUSTER_FIELDS({1, total}, {2, memory_bytes}, {3, tasks}, {4, gpus}, {5, cost})
};

}  // namespace muster::agent
