#include "config/location.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/host_list.h"
#include "os/self.h"
#include "os/users.h"

namespace muster::config {

std::string Location::run_folder() const {
  return folder == kSystemFolder ? "/run/muster" : folder + "/run";
}

std::string Location::controller_socket() const {
  return fmt::format("{}/{}.controller", run_folder(), host);
}

std::string Location::agent_socket() const {
  return fmt::format("{}/{}.agent", run_folder(), host);
}

std::string config_path(const Environment& environment) {
  const std::string_view named = value_of(environment, "MUSTER_CONFIG");
  return named.empty() ? fmt::format("{}/muster.toml", kSystemFolder) : std::string(named);
}

Result<Location> locate(const Environment& environment) {
  Location location{.host = std::string(short_host_name(os::host_name()))};
  const std::string file = config_path(environment);
  const bool is_named = !value_of(environment, "MUSTER_CONFIG").empty();

  if (access(file.c_str(), F_OK) == 0) {
    std::array<char, PATH_MAX> folder{};
    const std::string_view name = base_name(file);
    if (realpath((file.substr(0, file.size() - name.size()) + ".").c_str(), folder.data()) !=
        nullptr) {
      location.folder = folder.data();
      location.config_file = fmt::format("{}/{}", location.folder, name);
      return location;
    }
  }
  if (is_named || errno != ENOENT) {
    Error error = system_error("cannot find the cluster's configuration " + file);
    if (is_named) error.remedy = "set MUSTER_CONFIG to its muster.toml, or unset it";
    return fail(error);
  }

  const auto state = os::state_home(environment);
  if (!state) return fail(state.error());
  location.folder = *state + "/muster";
  return location;
}

}  // namespace muster::config
