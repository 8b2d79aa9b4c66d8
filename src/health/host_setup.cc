// The host's own settings, where they would harm jobs in ways that Muster cannot prevent.
#include <fmt/core.h>
#include <sys/resource.h>

#include "health/checks.h"
#include "os/limits_conf.h"

namespace muster::health {
namespace {

bool says(const System& system, const Strings& command, std::string_view answer) {
  const auto output = system.run_within(command, 10s);
  return output && output->status.ok() && trim(output->text) == answer;
}

/// It asks logind and not its files, which it may not have read since they changed.
bool logind_has(const System& system, const std::string& setting) {
  return says(system,
              {"busctl", "--auto-start=no", "get-property", "org.freedesktop.login1",
               "/org/freedesktop/login1", "org.freedesktop.login1.Manager", setting},
              "b true");
}

void look_at_systemd(const System& system, const Role& role, Strings& faults) {
  if (!system.has("/run/systemd/system")) return;
  if (logind_has(system, "RemoveIPC")) {
    faults.emplace_back(
        "logind deletes a job's shared memory when its owner logs out (set RemoveIPC=no in "
        "/etc/systemd/logind.conf.d, and restart systemd-logind)");
  }
  if (!role.personal_user.empty() && logind_has(system, "KillUserProcesses") &&
      !system.has("/var/lib/systemd/linger/" + role.personal_user)) {
    faults.push_back(
        fmt::format("logind ends a personal cluster at logout (run loginctl enable-linger {})",
                    role.personal_user));
  }
  if (says(system, {"systemctl", "is-active", "muster-jobs.service"}, "active") &&
      says(system, {"systemctl", "show", "--property=RefuseManualStop", "muster-jobs.service"},
           "RefuseManualStop=no")) {
    faults.emplace_back(
        "an update that restarts muster-jobs.service ends every job (install this release's unit)");
  }
}

void look_at_cgroups(const System& system, Strings& faults) {
  const std::string table = system.read("/proc/cgroups").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = words(line);
    if (fields.size() != 4 || fields[3] != "0") continue;
    if (std::ranges::count(words("memory cpuset pids"), fields[0]) != 0) {
      faults.push_back(fmt::format(
          "the kernel's {0} controller is off, so its limits are not enforced (boot with "
          "cgroup_enable={0}, and without cgroup_disable)",
          fields[0]));
    }
  }
}

void look_at_nfs(const System& system, Strings& faults) {
  const auto mounts = parse_mounts(system.read("/proc/self/mountinfo").value_or(""));
  Strings soft;
  bool has_nfs = false;
  for (const Mounted& mount : mounts) {
    if (!mount.type.starts_with("nfs") || !mount.is_network() || !mount.is_writable) continue;
    has_nfs = true;
    if ((mount.has_option("soft") || mount.has_option("softerr")) && soft.size() < 3)
      soft.push_back(mount.path);
  }
  if (!soft.empty()) {
    faults.push_back(fmt::format("a short outage of {} fails the jobs' writes (mount with hard)",
                                 join(soft, " or ")));
  }
  if (has_nfs && system.is_root() && !system.has(std::string(kWritebackFolder))) {
    faults.emplace_back(
        "writes that are cached for NFS cannot be counted, so it may fill before jobs are frozen "
        "(mount debugfs at /sys/kernel/debug)");
  }
}

void look_at_limits(const System& system, Strings& faults) {
  if (system.list("/sys/class/infiniband").empty()) return;
  auto limits = os::parse_limits_conf(limits_conf_of(system), {.uid = kFirstOrdinaryId},
                                      [](std::string_view) { return false; });
  if (const auto most = limits[RLIMIT_MEMLOCK].hard; most && *most < kGiB) {
    faults.push_back(fmt::format(
        "limits.conf lets a job lock only {}, too little for MPI over InfiniBand (set memlock to "
        "unlimited)",
        format_bytes(*most)));
  }
}

void look_at_pam(const System& system, Strings& faults) {
  const std::string text = system.read("/etc/pam.d/sshd").value_or("");
  bool is_used = false;
  bool may_lock_out = false;
  bool session_stays_in_job = false;
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(cut(whole, '#').first);
    const bool is_session = line.starts_with("session") || line.starts_with("-session");
    if (contains(line, "pam_muster.so")) {
      is_used = true;
      may_lock_out = may_lock_out || !contains(line, "module_unknown=ignore");
      session_stays_in_job = session_stays_in_job || is_session;
    } else if (contains(line, "pam_systemd") || contains(line, "common-session") ||
               (is_session && (contains(line, "password-auth") || contains(line, "system-auth")))) {
      session_stays_in_job = false;
    }
  }
  if (may_lock_out) {
    faults.emplace_back(
        "removing Muster would lock everybody out of ssh (give the pam_muster.so lines in "
        "/etc/pam.d/sshd module_unknown=ignore)");
  }
  if (is_used && !session_stays_in_job) {
    faults.emplace_back(
        "logins are not kept in their jobs (end /etc/pam.d/sshd with a session line for "
        "pam_muster.so)");
  }
}

}  // namespace

std::optional<Reading> check_host_setup(CheckContext& context) {
  if (!context.role.runs_jobs || !context.system.has("/proc/cgroups")) return std::nullopt;
  Strings faults;
  look_at_systemd(context.system, context.role, faults);
  for (const auto look : {look_at_cgroups, look_at_nfs, look_at_limits, look_at_pam})
    look(context.system, faults);
  return faults.empty() ? ok("nothing in it would harm a job") : warning(join(faults, "; "));
}

}  // namespace muster::health
