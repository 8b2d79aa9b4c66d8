#include "client/location.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/host_list.h"
#include "os/self.h"
#include "os/users.h"

namespace muster::client {

std::string Location::run_folder() const {
  return folder == kSystemFolder ? "/run/muster" : folder + "/run";
}

std::string Location::controller_socket() const {
  return fmt::format("{}/{}.controller", run_folder(), host);
}

std::string Location::agent_socket() const {
  return fmt::format("{}/{}.agent", run_folder(), host);
}

Result<Location> locate(const Environment& environment) {
  Location location{.host = std::string(short_host_name(os::host_name()))};
  std::string file(value_of(environment, "MUSTER_CONFIG"));
  const bool is_named = !file.empty();
  if (!is_named) file = fmt::format("{}/muster.toml", kSystemFolder);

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

  std::string state(value_of(environment, "XDG_STATE_HOME"));
  if (!state.starts_with('/')) {
    std::string home(value_of(environment, "HOME"));
    if (!home.starts_with('/')) home = os::find_user(geteuid()).value_or(os::User{}).home;
    if (home.empty()) return fail({.cause = "there is no home directory", .remedy = "set HOME"});
    state = home + "/.local/state";
  }
  location.folder = state + "/muster";
  return location;
}

}  // namespace muster::client
