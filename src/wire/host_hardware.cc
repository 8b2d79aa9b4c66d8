#include "wire/host_hardware.h"

#include "os/command.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::wire {

Result<resource::Hardware> discover_hardware(const Environment& environment, bool with_gpus,
                                             Duration limit) {
  // hwloc's plugins look for displays and the like, which takes long.
  os::Process helper{.arguments = {os::installed_file("muster-topology")},
                     .environment = {{"HWLOC_PLUGINS_PATH", "/nonexistent"}}};
  for (const auto& [name, value] : environment) {
    if (name.starts_with("HWLOC_") || name == "MUSTER_SYSTEM_ROOT" ||
        (with_gpus && name == "LD_LIBRARY_PATH")) {
      helper.environment[name] = value;
    }
  }
  if (with_gpus) helper.arguments.emplace_back("--gpus");
  const auto result = os::run_command(helper, limit);
  if (!result) return fail(result.error());
  auto hardware = decode<resource::Hardware>(result->output);
  if (!hardware) return fail({.cause = std::string(trim(result->errors))});
  return std::move(*hardware);
}

}  // namespace muster::wire
