#pragma once

#include "client/client.h"
#include "controller/replay/replay.h"

/// Where `muster simulate` gets its jobs.
namespace muster::cli {

struct Past {
  std::vector<controller::PastJob> jobs;
  std::vector<config::NodeConfig> nodes;  ///< The nodes that the jobs ran on.
  std::size_t unusable = 0;
  bool is_trace = false;
};

/// Reads a trace, plain or gzipped, or stdin for "-". Its processors are one pool, of `cpus` if
/// that is given. Its users, groups and queues are named by their numbers.
Result<Past> read_trace(const std::string& path, std::optional<std::uint32_t> cpus);

/// The jobs that have run to an end since then. Each arrives when it was first free to start.
Result<Past> read_history(client::Client& cluster, Instant since);

}  // namespace muster::cli
