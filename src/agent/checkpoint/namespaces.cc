#include "agent/checkpoint/namespaces.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "os/files.h"

namespace muster::agent::checkpoint {
namespace {

/// CRIU cannot save a file that was opened in another mount namespace.
Result<void> reopen_standard_streams(const Strings& paths) {
  int fd = STDIN_FILENO;
  for (const std::string& path : paths) {
    const auto file = os::open_file(path, fcntl(fd, F_GETFL) | O_NOCTTY);
    if (!file) return fail(file.error());
    dup2(file->get(), fd++);
  }
  return {};
}

}  // namespace

Result<void> enter_namespaces() {
  Strings streams;
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    streams.push_back(os::read_link(fmt::format("/proc/self/fd/{}", fd)));
  const std::string users = fmt::format("{0} {0} 1", geteuid());
  const std::string groups = fmt::format("{0} {0} 1", getegid());
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) != 0)
    return fail(system_error("cannot make the user namespace that checkpoints need"));
  return os::write_file("/proc/self/setgroups", "deny")
      .and_then([&] { return os::write_file("/proc/self/uid_map", users); })
      .and_then([&] { return os::write_file("/proc/self/gid_map", groups); })
      .and_then([&] { return reopen_standard_streams(streams); });
}

Result<void> mount_proc() {
  if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0) return {};
  return fail(system_error("cannot mount the /proc that checkpoints need"));
}

Result<void> mount_shared_memory() {
  if (mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") == 0) return {};
  return fail(system_error("cannot mount the /dev/shm that checkpoints need"));
}

Result<void> pass_on_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const bool is_read = syscall(SYS_capget, &header, sets.data()) == 0;
  for (auto& set : sets) set.inheritable = set.permitted;
  if (!is_read || syscall(SYS_capset, &header, sets.data()) != 0)
    return fail(system_error("cannot pass capabilities to CRIU"));
  // This stops at the first number that the kernel does not know.
  for (long one = 0; prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, one, 0L, 0L) == 0; ++one) {
  }
  return {};
}

Result<void> skip_pids_to(pid_t last) {
  return os::write_file("/proc/sys/kernel/ns_last_pid", std::to_string(last));
}

}  // namespace muster::agent::checkpoint
