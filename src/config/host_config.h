#pragma once

#include "config/config.h"

/// What a node or a login host needs of the configuration. Its own muster.toml may be a copy of the
/// whole, or only name the controller. The rest is what the controller last sent.
namespace muster::config {

struct HostConfig {
  std::string name;
  Config own;  ///< Only what `parse_contact` reads, which always comes from this host's file.
  std::optional<protocol::HostSettings> settings;  ///< Empty until the controller has been reached.
  std::optional<Error> fault;  ///< In this host's file. The saved settings stand in for it.
  bool has_copy = false;       ///< This host's file says more than where the controller is.
  bool is_unlisted = false;    ///< This host has a whole file, which does not name it.

  std::string folder() const { return own.state_folder + "/" + name; }
};

/// `node` is null for a login host.
protocol::HostSettings settings_for(const Config& config, const std::string& host,
                                    const NodeConfig* node);

/// For a host that has all of `config`.
HostConfig host_config(const Config& config, const std::string& name);

/// Takes the saved settings, unless this host has a sound and whole file that outranks them.
/// Refuses a faulty file only if none are saved. The host goes by its own name, or that `given`.
Result<HostConfig> load_host_config(const Location& location, const std::string& given = "");

/// Waits for the disk. Only the agent's user can read the site's commands, which may hold secrets.
Result<void> save_settings(const HostConfig& host);

/// That of this host's file as it is now, or zero if the file only says where the controller is.
std::uint64_t digest_of_copy(const Location& location);

}  // namespace muster::config
