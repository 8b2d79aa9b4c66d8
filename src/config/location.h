#pragma once

#include <string>

#include "base/environment.h"
#include "base/error.h"

namespace muster::config {

inline constexpr std::string_view kSystemFolder = "/etc/muster";

/// Where a cluster is to be found from this host. It does not depend on what muster.toml says, so a
/// slip in that file locks nobody out of the running cluster.
struct Location {
  std::string config_file;  ///< Empty for the personal cluster.
  std::string folder;       ///< That of `config_file`, or else the personal cluster's.
  std::string host;

  bool is_personal() const { return config_file.empty(); }
  std::string run_folder() const;
  std::string controller_socket() const;
  std::string agent_socket() const;
};

/// By MUSTER_CONFIG, then /etc/muster/muster.toml, then XDG_STATE_HOME or HOME.
Result<Location> locate(const Environment& environment);

/// Where muster.toml is, if there is one.
std::string config_path(const Environment& environment);

}  // namespace muster::config
