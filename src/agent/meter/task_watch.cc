#include "agent/meter/task_watch.h"

#include <fmt/core.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "agent/blocked.h"
#include "os/cpus.h"
#include "os/files.h"

namespace muster::agent {
namespace {

/// Empty if its system call names no open file.
std::string file_awaited_by(pid_t thread) {
  constexpr std::array<long, 13> kOnAFile{
      SYS_read,       SYS_write,     SYS_pread64,  SYS_pwrite64, SYS_readv,
      SYS_writev,     SYS_preadv,    SYS_pwritev,  SYS_fsync,    SYS_fdatasync,
      SYS_getdents64, SYS_fallocate, SYS_ftruncate};
  const auto call = os::system_call_of(thread);
  if (!call || std::ranges::count(kOnAFile, call->number) == 0) return "";
  return os::read_link(fmt::format("/proc/{}/fd/{}", thread, call->first_argument));
}

/// /proc/PID/io does not count send and recv. A process with very many sockets is an MPI rank,
/// whose stack says more.
std::uint64_t tcp_bytes_of(pid_t pid) {
  constexpr std::size_t kMostDescriptors = 256;
  const Strings names = os::list_directory(fmt::format("/proc/{}/fd", pid));
  const os::Fd process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (!process || names.size() > kMostDescriptors) return 0;
  std::uint64_t bytes = 0;
  for (const std::string& name : names) {
    if (!os::read_link(fmt::format("/proc/{}/fd/{}", pid, name)).starts_with("socket:")) continue;
    const os::Fd socket(static_cast<int>(
        syscall(SYS_pidfd_getfd, process.get(), parse_integer<int>(name).value_or(-1), 0)));
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
      bytes += info.tcpi_bytes_acked + info.tcpi_bytes_received;
  }
  return bytes;
}

double beyond(std::uint64_t after, std::uint64_t before) {
  return static_cast<double>(after - std::min(after, before));
}

}  // namespace

TaskWatch::TaskWatch(const std::vector<JobProcess>& processes) : before_(count(processes)) {}

TaskWatch::Counts TaskWatch::count(const std::vector<JobProcess>& processes) {
  Counts counts{std::chrono::steady_clock::now()};
  for (const JobProcess& process : processes) {
    const os::ProcessStatus status = os::status_of(process.pid).value_or(process.status);
    const std::string io = os::proc_file(process.pid, "io");
    counts.cpu_ticks += status.cpu_ticks + status.reaped_cpu_ticks;
    counts.system_ticks += status.system_ticks;
    counts.bytes +=
        os::count_in(io, "rchar:") + os::count_in(io, "wchar:") + tcp_bytes_of(process.pid);
    counts.stored_bytes += os::count_in(io, "read_bytes:") + os::count_in(io, "write_bytes:");
    counts.major_faults += status.major_faults;
    for (const pid_t thread : os::threads_of(process.pid)) {
      const std::string text = os::proc_file(thread, "schedstat");
      const auto [running, rest] = cut(text, ' ');
      counts.threads[thread] = {std::chrono::nanoseconds(os::count_in(running, "")),
                                std::chrono::nanoseconds(os::count_in(rest, ""))};
    }
  }
  return counts;
}

void TaskWatch::look() {
  for (const auto& [thread, times] : before_.threads) {
    const auto status = os::status_of(thread);
    if (!status || status->state == 'R') continue;
    ++looks_[thread].asleep;
    if (!is_blocked(status->state, os::proc_file(thread, "wchan"))) continue;
    ++looks_[thread].blocked;
    if (const std::string file = file_awaited_by(thread); file.starts_with('/'))
      ++looks_by_file_[file];
  }
}

/// Looks alone would miss short waits, as the disk's interrupt wakes us together with the thread.
/// So the kernel's times say for how long it slept, and the looks say why. If none has caught it
/// asleep, the task's traffic says so.
double TaskWatch::share_blocked(pid_t thread, double share_asleep, bool uses_storage) const {
  const auto looks = looks_.find(thread);
  if (looks == looks_.end())
    return uses_storage && before_.threads.contains(thread) ? share_asleep : 0;
  return share_asleep * looks->second.blocked / looks->second.asleep;
}

verdict::TaskProbe TaskWatch::finish(const std::vector<JobProcess>& processes) const {
  const Counts after = count(processes);
  const std::chrono::duration<double> length = after.at - before_.at;
  const auto cpus_in = [&](std::uint64_t Counts::*ticks) {
    return os::duration_of_ticks(after.*ticks - std::min(after.*ticks, before_.*ticks)) / length;
  };
  verdict::TaskProbe probe{
      .program = program_of(processes),
      .cpus = cpus_in(&Counts::cpu_ticks),
      .system_cpus = cpus_in(&Counts::system_ticks),
      .is_new = before_.threads.empty(),
      .bytes_a_second = std::max(beyond(after.bytes, before_.bytes),
                                 beyond(after.stored_bytes, before_.stored_bytes)) /
                        length.count(),
      .major_faults_a_second = beyond(after.major_faults, before_.major_faults) / length.count()};
  for (const auto& [thread, times] : after.threads) {
    const auto known = before_.threads.find(thread);
    const ThreadTimes before = known != before_.threads.end() ? known->second : ThreadTimes{};
    verdict::BusyThread busy{(times.running - before.running) / length,
                             (times.queued - before.queued) / length};
    const double asleep = 1 - busy.running - busy.queued;
    probe.blocked = std::max(
        probe.blocked, share_blocked(thread, asleep, after.stored_bytes > before_.stored_bytes));
    if (busy.running + busy.queued < 0.25) continue;
    busy.allowed = os::allowed_cpus(thread);
    busy.last_cpu = os::status_of(thread).value_or(os::ProcessStatus{}).last_cpu;
    probe.busy_threads.push_back(std::move(busy));
  }
  if (!looks_by_file_.empty()) {
    probe.blocked_file = std::ranges::max_element(looks_by_file_, {}, [](const auto& entry) {
                           return entry.second;
                         })->first;
  }
  for (const JobProcess& process : processes) {
    probe.swapped_bytes += os::count_in(os::proc_file(process.pid, "status"), "VmSwap:") * kKiB;
    probe.has_terminal = probe.has_terminal || process.status.has_terminal;
    probe.is_stopped =
        probe.is_stopped || process.status.state == 'T' || process.status.state == 't';
  }
  return probe;
}

}  // namespace muster::agent
