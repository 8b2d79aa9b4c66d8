#include "agent/checks/real_system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "os/files.h"
#include "os/process.h"
#include "os/self.h"
#include "os/system_root.h"

namespace muster::agent {
namespace {

std::chrono::nanoseconds reading_of(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool ends_within(pid_t child, Duration limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!os::has_ended(child)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

}  // namespace

RealSystem::RealSystem() : root_(os::system_root()) {}

std::optional<std::string> RealSystem::read(const std::string& path) const {
  constexpr std::size_t kMostBytes = 32 * kMiB;
  // The kernel's log has no end, and says EPIPE where records have been overwritten.
  const auto file = os::open_file(root_ + path, O_RDONLY | O_NONBLOCK);
  if (!file) return std::nullopt;
  std::string text;
  while (text.size() < kMostBytes) {
    errno = 0;
    const os::ReadStatus status = os::read_some(file->get(), text);
    if (status == os::ReadStatus::kData || errno == EPIPE) continue;
    if (status == os::ReadStatus::kEnd && errno != 0) return std::nullopt;
    break;
  }
  return text;
}

void RealSystem::write(const std::string& path, std::string_view text) const {
  if (const auto file = os::open_file(root_ + path, O_WRONLY | O_TRUNC))
    static_cast<void>(os::write_all(file->get(), text));
}

Strings RealSystem::list(const std::string& folder) const {
  Strings names = os::list_directory(root_ + folder);
  std::ranges::sort(names);
  return names;
}

bool RealSystem::has(const std::string& path) const { return os::exists(root_ + path); }

Result<std::optional<health::Space>> RealSystem::space(const std::string& mount_point) const {
  struct statvfs disk {};
  struct stat folder {};
  if (statvfs(mount_point.c_str(), &disk) != 0) {
    if (errno == EACCES || errno == EPERM) return std::nullopt;
    return fail(system_error(mount_point + " cannot be read"));
  }
  stat(mount_point.c_str(), &folder);
  return health::Space{disk.f_blocks * disk.f_frsize,
                       disk.f_bavail * disk.f_frsize,
                       disk.f_files,
                       disk.f_favail,
                       folder.st_uid,
                       folder.st_gid};
}

void RealSystem::start_flush(const std::string& mount_point) const {
  // In a session of its own, it is not taken for a part of a check that is stuck.
  static_cast<void>(os::start({.arguments = {"sync", "--file-system", "--", mount_point},
                               .environment = os::own_environment(),
                               .grouping = os::Grouping::kOwnSession}));
}

std::optional<health::Output> RealSystem::run_within(const Strings& command,
                                                     std::optional<Duration> limit) const {
  Environment environment = os::own_environment();
  environment["PATH"] =
      fmt::format("{}:/usr/local/sbin:/usr/sbin:/sbin", search_path_of(environment));
  environment["LC_ALL"] = "C";
  // Not a pipe, which something that it leaves behind could hold open.
  const auto output = os::make_memory_file("");
  const auto pid = output.and_then([&](const os::Fd& file) {
    return os::start({.arguments = command,
                      .environment = environment,
                      .fds = {{STDOUT_FILENO, file.get()}, {STDERR_FILENO, file.get()}},
                      .signal_when_orphaned = SIGKILL});
  });
  if (pid && limit && !ends_within(*pid, *limit)) {
    kill(*pid, SIGKILL);  // It is not waited for, since it may be stuck in the kernel.
    return health::Output{{.signal = SIGKILL}, "it did not finish in " + format_duration(*limit)};
  }
  int status = 0;
  if (!pid || TEMP_FAILURE_RETRY(waitpid(*pid, &status, 0)) < 0) return std::nullopt;
  return health::Output{os::exit_status_of(status), os::read_back(*output)};
}

bool RealSystem::is_root() const { return geteuid() == 0; }

Instant RealSystem::now() const { return os::now(); }

Duration RealSystem::uptime() const {
  return std::chrono::floor<Duration>(reading_of(CLOCK_MONOTONIC));
}

bool RealSystem::is_clock_synchronised() const {
  timex state{};
  const int status = adjtimex(&state);
  return status >= 0 && status != TIME_ERROR;
}

/// Steps of a chain that no compiler can shorten, in each millisecond of CPU time. The best of many
/// short runs leaves out the time in which a sleepy core gathers speed.
std::int64_t RealSystem::speed() const {
  constexpr int kRuns = 15;
  constexpr std::int64_t kSteps = 1'000'000;
  auto best = std::chrono::nanoseconds::max();
  for (int run = 0; run < kRuns; ++run) {
    const auto began = reading_of(CLOCK_THREAD_CPUTIME_ID);
    auto state = static_cast<std::uint64_t>(began.count());
    for (std::int64_t step = 0; step < kSteps; ++step)
      state = (state ^ (state >> 29)) * 0x9E3779B97F4A7C15;
    [[maybe_unused]] const volatile std::uint64_t result = state;
    best = std::min(best, reading_of(CLOCK_THREAD_CPUTIME_ID) - began);
  }
  return kSteps * 1'000'000 / std::max<std::int64_t>(best.count(), 1);
}

}  // namespace muster::agent
