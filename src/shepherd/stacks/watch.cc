// libmuster-watch.so, which is preloaded into ranks.
//
// When a fatal signal is about to take its default action, it holds the process while the shepherd
// has the stack read. It stands in for SIG_DFL and shows itself as SIG_DFL, so a program's own
// handlers work as before, and it still sees the crash if they print something and raise it again.
// Then, and at SIGTERM, it writes out what stdout still holds, which may be the program's reason.
// At exit it says whether MPI was used, which is how singletons are found.
// Inside Apptainer's own command it has the call amended, so that all this works in the container.
//
// It runs inside other people's programs: no allocation, no C++ library, and in the handler only
// calls that are safe there.
#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "shepherd/stacks/watch_note.h"

// Before glibc 2.34, a program has these only if it links libdl.
#pragma weak dlsym
#pragma weak dlopen
extern "C" int __sigaction(int, const struct sigaction*, struct sigaction*) noexcept;
// A container may have musl, which lacks these, and stops a program at any name that it lacks.
#pragma weak __sigaction
#pragma weak ssignal

namespace muster::shepherd::stacks {
namespace {

constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM};
constexpr int kLongestHoldMs = 10'000;

sockaddr_un shepherd;
socklen_t shepherd_size = 0;
pid_t loaded_by = 0;
bool is_in_job = false;
// The handler runs here if the main thread has overflowed its stack.
alignas(16) char spare_stack[64 * 1024];

/// Goes through the next library's sigaction, for a sanitizer keeps its own record of handlers.
int real_sigaction(int signal, const struct sigaction* action, struct sigaction* before) {
  static decltype(&__sigaction) next = nullptr;
  if (next == nullptr && &dlsym != nullptr) {
    next = reinterpret_cast<decltype(next)>(dlsym(RTLD_NEXT, "sigaction"));
  }
  return (next != nullptr ? next : __sigaction)(signal, action, before);
}

void tell_shepherd(WatchNote::Kind kind) {
  const WatchNote note{kind, static_cast<std::int32_t>(syscall(SYS_gettid))};
  pollfd link{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLIN, 0};
  if (connect(link.fd, reinterpret_cast<sockaddr*>(&shepherd), shepherd_size) == 0 &&
      send(link.fd, &note, sizeof note, MSG_NOSIGNAL) > 0) {
    poll(&link, 1, kLongestHoldMs);
  }
  close(link.fd);
}

/// Where Yama is on, only those whom a process names, and their children, may read its stack. In a
/// Muster job the keeper's probe reads it too, so there any process of the same user may.
void admit_readers() {
  prctl(PR_SET_PTRACER,
        is_in_job ? PR_SET_PTRACER_ANY : std::strtoul(shepherd.sun_path + 1, nullptr, 10));
}

/// A rank's stdout is a pipe, so stdio holds lines back. This takes no lock and allocates nothing.
/// A forked child leaves the buffer alone, as it is a copy of its parent's.
void flush_stdout() {
  pollfd out{STDOUT_FILENO, POLLOUT, 0};
  if (getpid() == loaded_by && poll(&out, 1, 0) == 1 && out.revents == POLLOUT)
    fflush_unlocked(stdout);
}

void on_fatal_signal(int signal) {
  if (signal != SIGTERM) {
    admit_readers();  // This is repeated, since a fork resets it.
    tell_shepherd(WatchNote::Kind::kCrashing);
  }
  flush_stdout();
  const struct sigaction by_default {};
  (&__sigaction != nullptr ? __sigaction : real_sigaction)(signal, &by_default, nullptr);
  // Unblocked here, or a SIGTERM that came while we waited would be taken for the cause.
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

bool is_fatal(int signal) {
  for (const int fatal : kFatalSignals) {
    if (signal == fatal) return true;
  }
  return false;
}

int set_action(int signal, const struct sigaction* action, struct sigaction* before) {
  struct sigaction ours {};
  ours.sa_handler = on_fatal_signal;
  ours.sa_flags = SA_ONSTACK;
  sigfillset(&ours.sa_mask);
  const bool stands_in = action != nullptr && action->sa_handler == SIG_DFL && is_fatal(signal);
  const int result = real_sigaction(signal, stands_in ? &ours : action, before);
  if (result == 0 && before != nullptr && before->sa_handler == on_fatal_signal) *before = {};
  return result;
}

bool is_container_runtime(const char* path) {
  const char* slash = std::strrchr(path, '/');
  const char* name = slash == nullptr ? path : slash + 1;
  return std::strcmp(name, "apptainer") == 0 || std::strcmp(name, "singularity") == 0;
}

int find_shepherd(dl_phdr_info* module, std::size_t, void* path) {
  const char* name = std::strstr(module->dlpi_name, "/libmuster-watch.so");
  if (name == nullptr) return 0;
  std::snprintf(static_cast<char*>(path), PATH_MAX, "%.*s/muster-shepherd",
                static_cast<int>(name - module->dlpi_name), module->dlpi_name);
  return 1;
}

/// Only here are the call's options and variables final, whatever scripts have led to it. The
/// shepherd takes us out of LD_PRELOAD, so this happens once.
void hand_over_to_shepherd(int count, char** arguments) {
  char runtime[PATH_MAX]{};
  char helper[PATH_MAX]{};
  if (readlink("/proc/self/exe", runtime, sizeof runtime - 1) < 0 ||
      !is_container_runtime(runtime) || dl_iterate_phdr(find_shepherd, helper) == 0) {
    return;
  }
  const char* own[] = {helper, kRuntimeFlag, runtime};
  const std::size_t bytes = (static_cast<std::size_t>(count) + 1) * sizeof(char*);
  auto* all = static_cast<char*>(alloca(sizeof own + bytes));
  std::memcpy(all, own, sizeof own);
  std::memcpy(all + sizeof own, arguments, bytes);
  execv(helper, reinterpret_cast<char**>(all));
}

[[gnu::constructor]] void start_watching(int count, char** arguments) {
  // Under musl a constructor gets no arguments, and no stack can be followed out of a handler.
  if (&__sigaction == nullptr) return;
  // The name is null in a program that defines that variable itself.
  if (program_invocation_name != nullptr && is_container_runtime(program_invocation_name) &&
      std::getenv("LD_PRELOAD") != nullptr) {
    hand_over_to_shepherd(count, arguments);
  }
  const char* name = std::getenv(kWatchVariable);
  if (name == nullptr || std::strlen(name) + 1 >= sizeof shepherd.sun_path) return;
  loaded_by = getpid();
  is_in_job = std::getenv("MUSTER_JOB_TOKEN") != nullptr;
  shepherd.sun_family = AF_UNIX;
  std::memcpy(shepherd.sun_path + 1, name, std::strlen(name));
  shepherd_size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + std::strlen(name));
  admit_readers();

  if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
    stack = {spare_stack, 0, sizeof spare_stack};
    sigaltstack(&stack, nullptr);
  }
  for (const int signal : kFatalSignals) {
    struct sigaction current {};
    if (real_sigaction(signal, nullptr, &current) == 0 && current.sa_handler == SIG_DFL) {
      set_action(signal, &current, nullptr);
    }
  }
}

int find_mpi_library(dl_phdr_info* module, std::size_t, void* path) {
  const bool is_mpi = std::strstr(module->dlpi_name, "/libmpi.so") != nullptr ||
                      std::strstr(module->dlpi_name, "/libmpich.so") != nullptr;
  if (is_mpi) *static_cast<const char**>(path) = module->dlpi_name;
  return is_mpi ? 1 : 0;
}

[[gnu::destructor]] void report_use_of_mpi() {
  // Looked up by path, for Python loads its libraries out of the global scope.
  const char* path = nullptr;
  if (shepherd_size == 0 || &dlopen == nullptr || dl_iterate_phdr(find_mpi_library, &path) == 0) {
    return;
  }
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  const auto initialized = reinterpret_cast<int (*)(int*)>(dlsym(library, "PMPI_Initialized"));
  int used = 0;
  if (initialized != nullptr && initialized(&used) == 0 && used != 0) {
    tell_shepherd(WatchNote::Kind::kUsedMpi);
  }
}

}  // namespace

extern "C" int sigaction(int signal, const struct sigaction* action,
                         struct sigaction* before) noexcept {
  return set_action(signal, action, before);
}

extern "C" sighandler_t signal(int signal, sighandler_t handler) noexcept {
  // That is glibc's other name for this function.
  if (!is_fatal(signal) && &ssignal != nullptr) return ssignal(signal, handler);
  struct sigaction action {};
  struct sigaction before {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  return set_action(signal, &action, &before) == 0 ? before.sa_handler : SIG_ERR;
}

}  // namespace muster::shepherd::stacks
