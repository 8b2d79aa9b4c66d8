#include "agent/keeper/private_ipc.h"

#include <sched.h>
#include <unistd.h>

#include <map>

#include "os/files.h"

namespace muster::agent {

namespace {

/// Whether our namespace of this kind is the machine's own, whose number is fixed, or that of the
/// container that stands for a machine.
bool is_outermost(const std::string& kind, std::string_view fixed_number) {
  const std::string own = os::read_link("/proc/self/ns/" + kind);
  return contains(own, fixed_number) || own == os::read_link("/proc/1/ns/" + kind);
}

}  // namespace

void enter_private_ipc(bool has_other_nodes) {
  if (geteuid() != 0) return;
  // Nodes that are only names on one machine talk MPI through the memory that they share.
  if (has_other_nodes && !is_outermost("uts", "4026531838") && is_outermost("ipc", "4026531839"))
    return;
  // A new namespace starts with the kernel's defaults, and not with what the site has set.
  std::map<std::string, std::string> settings;
  for (const std::string_view name :
       words("kernel/shmmax kernel/shmall kernel/shmmni kernel/sem kernel/msgmax kernel/msgmnb "
             "kernel/msgmni fs/mqueue/msg_max fs/mqueue/msgsize_max fs/mqueue/queues_max")) {
    const std::string path = "/proc/sys/" + std::string(name);
    settings[path] = os::read_or_empty(path);
  }
  if (unshare(CLONE_NEWIPC) != 0) return;
  for (const auto& [path, value] : settings) static_cast<void>(os::write_file(path, value));
}

}  // namespace muster::agent
