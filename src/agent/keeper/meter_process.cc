#include "agent/keeper/meter_process.h"

#include <unistd.h>

#include "os/self.h"

namespace muster::agent {

MeterOrder meter_order(const Assignment& assignment) {
  const resource::Hardware& hardware = assignment.hardware;
  const std::size_t cores =
      hardware.has_real_cpus ? hardware.topology.cores.size() : assignment.own().resources.cpus;
  return {.node = assignment.own().node,
          .cgroup = assignment.cgroup,
          .keeper = getpid(),
          .user = assignment.start.user,
          .cores = static_cast<std::uint32_t>(cores),
          .gpus = hardware.gpus};
}

os::Process meter_process(const os::Fd& order) {
  return {.arguments = {os::installed_file("muster-meter")},
          .environment = os::own_environment(),
          .fds = {{STDIN_FILENO, order.get()}},
          .grouping = os::Grouping::kOwnSession,
          .is_sibling = true};
}

}  // namespace muster::agent
