#include "shepherd/stacks/python_frames.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <optional>
#include <vector>

#include "os/files.h"
#include "os/self.h"
#include "shepherd/stacks/traceback_order.h"
#include "verdict/python_stack.h"

namespace muster::shepherd::stacks {

#if defined(__x86_64__)
namespace {

constexpr Duration kTimeLimit = 2s;
constexpr int kDeathMilliseconds = 100;
constexpr std::size_t kMostOutput = 4 * kMiB;
constexpr rlim_t kMostMemory = 64 * kMiB;

/// It is also the id by which Python knows the thread. Unlike ptrace, this finds it with no stop.
/// The C library keeps the thread's list of robust mutexes in the same block, a little further on,
/// and the block starts with its own address, in its first word and its third.
std::optional<std::uint64_t> thread_pointer_of(pid_t thread, const os::Fd& memory) {
  constexpr std::uint64_t kFurthest = 2048;
  std::uint64_t list = 0;
  std::size_t size = 0;
  if (syscall(SYS_get_robust_list, thread, &list, &size) != 0 || list < kFurthest)
    return std::nullopt;
  std::array<std::uint64_t, 3> words{};
  constexpr std::uint64_t kAlignment = 64;
  for (std::uint64_t block = list & ~(kAlignment - 1); block > list - kFurthest;
       block -= kAlignment) {
    if (pread(memory.get(), words.data(), sizeof words, static_cast<off_t>(block)) < 0) break;
    if (words[0] == block && words[2] == block) return block;
  }
  return std::nullopt;
}

std::vector<sock_filter> filter_of_calls() {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
                                  BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto on_call = [&](std::uint32_t call, std::uint32_t action) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, action));
  };
  on_call(SYS_write, SECCOMP_RET_TRAP);
  for (const int call : {SYS_execve, SYS_munmap, SYS_rt_sigaction, SYS_arch_prctl, SYS_mmap,
                         SYS_pread64, SYS_rt_sigreturn, SYS_writev, SYS_exit_group}) {
    on_call(static_cast<std::uint32_t>(call), SECCOMP_RET_ALLOW);
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
  return filter;
}

/// A keeper's probe runs outside the job's cgroup, and what follows is the user's code. So it can
/// open nothing, start nothing, and use little. The filter is set before the exec, after which the
/// user could trace the process. Until then, even freeing memory may fail under a sanitizer.
bool confine(std::vector<sock_filter>& filter) {
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit both{most, most};
    return setrlimit(resource, &both) == 0;
  };
  // A limit of 1 also keeps a core from a program that the kernel would pipe it to.
  if (!limit(RLIMIT_CORE, 1)) limit(RLIMIT_CORE, 0);
  return limit(RLIMIT_CPU, 1) && limit(RLIMIT_FSIZE, 0) && limit(RLIMIT_AS, kMostMemory) &&
         prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

pid_t start_traceback(const os::Fd& order, const os::Fd& memory, const os::Fd& output) {
  std::string path = os::installed_file("muster-traceback");
  std::vector<sock_filter> filter = filter_of_calls();
  const pid_t child = fork();
  if (child != 0) return child;
  dup2(order.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  close(STDERR_FILENO);
  dup2(memory.get(), kRankMemoryFd);
  fcntl(kRankMemoryFd, F_SETFD, 0);
  close_range(kRankMemoryFd + 1, ~0U, 0);
  const std::array<char*, 2> arguments{path.data(), nullptr};
  if (confine(filter)) execve(path.c_str(), arguments.data(), &arguments.back());
  _exit(1);
}

/// After the tracebacks, Python goes through all its modules, which would take longer than they.
std::string read_tracebacks(const os::Fd& output) {
  std::string dump;
  const Duration until = os::since_boot() + kTimeLimit;
  while (dump.size() < kMostOutput) {
    pollfd readable{output.get(), POLLIN, 0};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - os::since_boot());
    if (left <= 0ms) break;
    if (poll(&readable, 1, static_cast<int>(left.count())) <= 0) continue;
    const std::size_t seen = dump.size();
    if (os::read_some(output.get(), dump) == os::ReadStatus::kEnd ||
        contains(std::string_view(dump).substr(seen), "\nExtension modules: "))
      break;
  }
  return dump;
}

std::string dump_threads(const TracebackOrder& order, const os::Fd& memory) {
  const auto bytes = std::bit_cast<std::array<char, sizeof order>>(order);
  const auto input = os::make_memory_file({bytes.data(), bytes.size()});
  auto pipe = os::make_pipe();
  if (!input || !pipe) return "";
  const pid_t child = start_traceback(*input, memory, pipe->write);
  if (child < 0) return "";
  pipe->write.close();
  std::string dump = read_tracebacks(pipe->read);
  kill(child, SIGKILL);
  // It may be slow to die, if a page of the rank's is on a file system that hangs.
  pollfd closed{pipe->read.get(), 0, 0};
  if (poll(&closed, 1, kDeathMilliseconds) == 1) waitpid(child, nullptr, 0);
  return dump;
}

}  // namespace

verdict::Stack read_python_frames(pid_t process, pid_t thread, std::uint64_t fatal_error) {
  const auto memory = os::open_file(fmt::format("/proc/{}/mem", process), O_RDONLY);
  const auto own = memory ? thread_pointer_of(thread, *memory) : std::nullopt;
  if (!own) return {};
  auto threads = verdict::parse_python_threads(dump_threads({fatal_error, *own}, *memory));
  return threads[threads.contains(*own) ? *own : thread_pointer_of(process, *memory).value_or(0)];
}
#else
verdict::Stack read_python_frames(pid_t, pid_t, std::uint64_t) { return {}; }
#endif

}  // namespace muster::shepherd::stacks
