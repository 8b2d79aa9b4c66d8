#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/health_config.h"
#include "config/location.h"
#include "model/booking.h"
#include "protocol/agent_messages.h"
#include "schedule/machine.h"
#include "schedule/policy.h"

namespace muster::config {

inline constexpr std::uint16_t kDefaultPort = 7433;
inline constexpr std::size_t kMaxConfigBytes = 4 * kMiB;

struct NodeConfig {
  std::string name;
  resource::StatedAmounts declared;  ///< The node's agent discovers the rest.
  Strings features;
  std::string bmc;  ///< "HOST" or "HOST:PORT".
  schedule::SwitchId at{};
  Strings gpu_types;  ///< One for each declared GPU, in the order of the devices. Any may be empty.
};

struct BookingRules {
  Strings users;  ///< Empty for everyone.
  Strings nodes;  ///< Empty for all.
  std::optional<double> node_hours;
  std::optional<Duration> max_length;
  Duration max_ahead = 90 * 24h;
  std::optional<Duration> release_after = 15min;
};

struct PowerRules {
  Strings command;  ///< The site's. If it is empty, nodes that have a BMC are switched by IPMI.
  Strings ipmitool{"ipmitool", "-I", "lanplus"};
  std::string ipmi_user;
  std::string ipmi_password_file;
  std::optional<Duration> off_after;  ///< Empty if idle nodes stay on.
  Strings keep_on;
  Duration stagger = 2s;
  Duration switch_limit = 2min;
  Duration boot_limit = 15min;
  std::uint32_t tries = 2;
  double idle_watts = 100;
};

/// muster.toml.
struct Config {
  std::string controller;
  std::string standby;  ///< Where a second controller waits, if one does.
  std::uint16_t port = kDefaultPort;
  std::string state_folder;  ///< Each host has a folder of its own in it.
  std::string key_folder;
  Strings login_hosts;
  Strings admin_hosts;  ///< Root is an administrator here and on the controller's host.
  std::string web_url;  ///< Where users reach a shared `muster web`.

  std::vector<NodeConfig> nodes;
  schedule::Policy policy;
  std::vector<model::Booking> maintenance;
  std::optional<BookingRules> booking;  ///< Empty if only administrators may book.
  PowerRules power;

  Duration lost_after = 30s;
  std::optional<Duration> requeue_after = 5min;
  std::uint32_t max_requeues = 10;
  std::uint32_t max_jobs = 1'000'000;
  std::uint32_t max_jobs_per_user = 200'000;
  std::uint64_t default_memory_per_cpu_mib = 0;
  Duration keep_scripts = 30 * 24h;
  bool uses_cgroups = true;
  Strings submit_filter;  ///< A command. Empty for none.
  Duration submit_filter_limit = 10s;
  protocol::KeeperSettings keeper;

  Strings sendmail{"/usr/sbin/sendmail"};
  std::string mail_from;

  HealthConfig health;
  std::uint64_t digest = 0;  ///< Of the text that this was read from.

  /// The nodes, then the login hosts.
  Strings agent_hosts() const;
  std::string key_file(std::string_view host) const;

  /// The controller's host, and then the standby's.
  Strings controller_hosts() const;
  bool is_controller_host(std::string_view host) const;

  /// Where the controller on `host` keeps the queue. A standby uses the first one's folder.
  std::string queue_folder(std::string_view host) const;

  /// Where the agent on `host` keeps a file for each of its attempts.
  std::string attempts_folder(std::string_view host) const;

  /// Holds the cluster's id from the first start on. It is with the keys, as they go wherever the
  /// controller does. Empty for the personal cluster.
  std::string id_file() const;
};

/// Relative paths in it start from `folder`. Errors give `file_name` and the line.
Result<Config> parse_config(std::string_view saved, const std::string& file_name,
                            const std::string& folder);

/// The part of a file that each host must have for itself: controller, standby, port, state, keys.
struct Contact {
  Config config;
  bool is_all = false;  ///< The file has nothing else.
};

/// Passes over the rest of the file, even if that is malformed or for a later release.
Result<Contact> parse_contact(std::string_view saved, const std::string& file_name,
                              const std::string& folder);

/// The same for two texts that differ only in how an editor has saved them.
std::uint64_t digest_of(std::string_view saved);

/// Reads the file, or else makes up the personal cluster's settings.
Result<Config> load_config(const Location& location);

/// Refuses a key that others can read.
Result<std::string> read_key(const Config& config, std::string_view host);

}  // namespace muster::config
