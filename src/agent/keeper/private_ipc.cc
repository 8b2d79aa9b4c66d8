#include "agent/keeper/private_ipc.h"

#include <sched.h>
#include <unistd.h>

#include <map>

#include "os/files.h"

namespace muster::agent {

void enter_private_ipc() {
  if (geteuid() != 0) return;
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
