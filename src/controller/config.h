#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/location.h"
#include "controller/protocol.h"

namespace muster::controller {

inline constexpr std::uint16_t kDefaultPort = 7433;

/// What is not declared is discovered by the node's agent.
struct NodeConfig {
  std::string name;
  std::optional<std::uint32_t> cpus;
  std::optional<std::uint64_t> memory_mib;
  std::optional<std::uint32_t> gpus;
  Strings features;
};

struct QueueConfig {
  std::string name;
  Strings nodes;  ///< Empty for all.
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::int32_t priority = 0;
};

/// muster.toml.
struct Config {
  std::string controller;
  std::uint16_t port = kDefaultPort;
  std::string state_folder;  ///< Each host has a folder of its own in it.
  std::string key_folder;
  Strings login_hosts;
  Strings admin_hosts;  ///< Where root is believed, beside the controller's host.

  std::vector<NodeConfig> nodes;
  std::vector<QueueConfig> queues{{.name = "main"}};  ///< The first is the default.

  Duration lost_after = 30s;
  std::optional<Duration> requeue_after = 5min;
  std::uint32_t max_requeues = 10;
  std::uint32_t max_jobs = 1'000'000;
  std::uint32_t max_jobs_per_user = 200'000;
  std::uint64_t default_memory_per_cpu_mib = 0;
  Duration keep_scripts = 30 * 24h;
  bool uses_cgroups = true;
  Rules rules;

  Strings sendmail{"/usr/sbin/sendmail"};
  std::string mail_from;

  /// The nodes, then the login hosts.
  Strings agent_hosts() const;
  std::string key_file(std::string_view host) const;
};

/// Relative paths in it start from `folder`. Errors give `file_name` and the line.
Result<Config> parse_config(std::string_view saved, const std::string& file_name,
                            const std::string& folder);

/// Reads the file, or else makes up the personal cluster's settings.
Result<Config> load_config(const client::Location& location);

/// Refuses a key that others can read.
Result<std::string> read_key(const Config& config, std::string_view host);

}  // namespace muster::controller
