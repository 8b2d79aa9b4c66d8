// muster-checkpoint: the first process in the namespaces of a job that asked for checkpoints. It
// starts or restores the script, saves it when the keeper asks, and reports its end. It runs as the
// job's user, inside the job's cgroup, and is not itself saved. CRIU also runs it as its hook.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "agent/attempt_file.h"
#include "agent/checkpoint/criu.h"
#include "agent/checkpoint/images.h"
#include "agent/checkpoint/namespaces.h"
#include "agent/checkpoint/saving.h"
#include "agent/keeper/as_user.h"
#include "model/checkpoint.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::agent::checkpoint {
namespace {

using Kind = News::Kind;

void tell(News news) {
  news.text = cut_to(news.text, kKiB);
  static_cast<void>(os::write_all(kSocketFd, wire::encode(news)));
}

int refuse(const Error& error) {
  tell({.kind = Kind::kCannotStart, .text = error.text()});
  return 1;
}

/// A shell keeps its script open, so a restored one must find it at the same path.
Result<void> copy_script(const Order& order) {
  for (const auto beside : {script_beside, nodes_beside, gpus_beside}) {
    const auto text = os::read_file(beside(order.attempt_path));
    if (!text) continue;
    if (auto written = os::replace_file(beside(order.folder + kAttemptName), *text, 0700); !written)
      return written;
  }
  return {};
}

/// The variables of a restored process are those of its first node. Muster's commands correct them
/// from this file.
Result<void> renew_variables(const Order& order, bool is_first_run) {
  const std::string first_path = order.folder + "/first-variables";
  if (is_first_run) {
    auto written = os::replace_file(first_path, wire::encode(order.job_variables), 0600);
    if (!written) return written;
  }
  const auto first = wire::decode<Environment>(os::read_or_empty(first_path));
  std::string entries;
  for (const auto& [name, value] : order.job_variables) {
    if (!first || value_of(*first, name) != value)
      entries += fmt::format("{}={}", name, value) + '\0';
  }
  const std::string path(value_of(order.environment, model::kRenewedVariables));
  return os::replace_file(path, entries, 0600);
}

Result<void> start_script(const Order& order) {
  const pid_t pid = fork();
  if (pid < 0) return fail(system_error("cannot fork"));
  if (pid > 0) return pass_on_capabilities();
  setsid();
  // CRIU saves one tree of processes, so orphans must stay below the script.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  _exit(execute(order.command, order.environment, {}));
}

Result<void> start_or_restore(const Order& order) {
  const auto image = Images(order.folder).latest();
  if (!image) return fail(image.error());
  auto ready = copy_script(order).and_then([&] { return renew_variables(order, !*image); });
  if (!ready) return ready;
  if (!*image) return start_script(order);
  const auto note = pass_on_capabilities().and_then([&] { return restore_from(order, **image); });
  if (!note) {
    return fail({.cause = "its checkpoint cannot be restored: " + note.error().text(),
                 .remedy = "to start afresh, remove " + order.folder});
  }
  tell({.kind = Kind::kRestored, .text = *note});
  return {};
}

/// Says whether any process is left.
bool reap() {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid == kScriptPid) tell({.kind = Kind::kScriptEnded, .status = os::exit_status_of(status)});
  }
  return pid == 0;
}

/// Says whether the job runs on.
bool obey(const Order& order, const Request& request) {
  if (request.signal != 0) {
    kill(kScriptPid, request.signal);
    return true;
  }
  const auto saved = save(order, request.is_final);
  // If the script has ended meanwhile, the keeper hears of that first.
  if (!saved) reap();
  tell({.kind = saved ? Kind::kSaved : Kind::kSaveFailed,
        .is_final = request.is_final,
        .text = saved ? "" : saved.error().text()});
  return !saved || !request.is_final;
}

/// There is one thing to do at a time, so this blocks, and the keeper holds the deadlines. When it
/// returns, the kernel kills whatever is left in the namespace.
int supervise(const Order& order) {
  const auto started =
      mount_proc()
          .and_then([&] { return order.has_private_tmp ? Result<void>() : mount_shared_memory(); })
          .and_then([&] { return start_or_restore(order); });
  if (!started) return refuse(started.error());
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
  const os::Fd children(signalfd(-1, &child_signal, SFD_CLOEXEC));
  while (reap()) {
    std::array<pollfd, 2> waits{{{children.get(), POLLIN}, {kSocketFd, POLLIN}}};
    poll(waits.data(), waits.size(), -1);
    std::string packet;
    if (waits[0].revents != 0) {
      os::read_some(children.get(), packet);
    } else if (waits[1].revents != 0) {
      if (os::read_some(kSocketFd, packet) == os::ReadStatus::kEnd) return 1;
      const auto request = wire::decode<Request>(packet);
      if (request && !obey(order, *request)) break;
    }
  }
  return 0;
}

std::optional<Order> order_of(std::string_view process) {
  return wire::decode<Order>(os::read_or_empty(fmt::format("/proc/{}/fd/{}", process, kOrderFd)));
}

int run_as_hook(const Environment& environment) {
  if (value_of(environment, "CRTOOLS_SCRIPT_ACTION") != "post-dump") return 0;
  const auto order = order_of("1");
  const auto completed =
      order ? complete_image(*order, environment) : fail({.cause = "its order is unreadable"});
  if (!completed) fmt::print(stderr, "{}{}\n", kHookPrefix, completed.error().text());
  return completed ? 0 : 1;
}

int run() {
  if (const Environment environment = os::own_environment();
      environment.contains("CRTOOLS_SCRIPT_ACTION"))
    return run_as_hook(environment);
  const auto order = order_of("self");
  if (!order) {
    fmt::print(stderr, "muster-checkpoint: this program is started by a keeper, and not by hand\n");
    return 2;
  }
  for (const int fd : {kSocketFd, kOrderFd}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  if (const auto entered = Images(order->folder).claim().and_then(enter_namespaces); !entered)
    return refuse(entered.error());
  const pid_t pid = fork();
  if (pid < 0) return refuse(system_error("cannot fork"));
  return pid == 0 ? supervise(*order) : 0;  // The keeper adopts the child.
}

}  // namespace
}  // namespace muster::agent::checkpoint

int main() { return muster::agent::checkpoint::run(); }
