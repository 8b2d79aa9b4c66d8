#include "launch/bootstrap/calls.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "model/variables.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::launch {
namespace {

std::string shepherd_program() { return os::installed_file("muster-shepherd"); }

/// The file goes in the home directory, which is the one place that a cluster's hosts are sure to
/// share.
Result<std::string> write_ticket_file(const std::string& line) {
  std::string path = fmt::format("{}/.muster-ticket-{}", value_of(os::own_environment(), "HOME"),
                                 os::random_hex(16));
  return os::write_new_file(path, line, 0600).map([&] { return path; });
}

/// Removes the host's name, so that the same error on many hosts folds into one line.
std::string without_name(std::string text, const std::string& host) {
  for (const char* after : {" ", ":"}) {
    const std::size_t at = text.find(fmt::format(" {}{}", host, after));
    if (at != std::string::npos) text.erase(at, host.size() + 1);
  }
  return text;
}

}  // namespace

Calls::Calls(os::Children& children, const Bootstrap& bootstrap, os::Grouping grouping,
             OnEnded on_ended)
    : children_(children),
      bootstrap_(bootstrap),
      grouping_(grouping),
      on_ended_(std::move(on_ended)) {}

Calls::~Calls() {
  for (const auto& [id, call] : running_) {
    children_.forget(call.pid);
    hang_up(id);
    if (!call.ticket_file.empty()) unlink(call.ticket_file.c_str());
  }
}

Result<void> Calls::start(CallId id, std::span<const model::Host> hosts,
                          const wire::Ticket& ticket) {
  const std::string line = wire::ticket_line(ticket);
  Running running{.host = hosts.front().name};
  Strings shepherd{shepherd_program()};
  if (bootstrap_.ticket_by() == Bootstrap::TicketBy::kFile) {
    const auto path = write_ticket_file(line);
    if (!path) return fail(path.error());
    shepherd.push_back(running.ticket_file = *path);
  }
  os::Process process = bootstrap_.command(hosts, shepherd);
  if (bootstrap_.ticket_by() == Bootstrap::TicketBy::kVariable)
    process.environment[wire::kTicketVariable] = line;
  return run(id, std::move(process), line, std::move(running));
}

wire::MakeCall Calls::for_parent(CallId id, std::span<const model::Host> hosts,
                                 const wire::Ticket& ticket) const {
  return {number(id), bootstrap_.command(hosts, {shepherd_program()}).arguments,
          wire::ticket_line(ticket)};
}

Result<os::Fd> Calls::start_here(CallId id, const wire::Ticket& ticket) {
  auto sockets = os::make_socket_pair();
  if (!sockets) return fail(sockets.error());
  const os::Process process{.arguments = {shepherd_program()},
                            .environment = model::variables_of_this_host(os::own_environment()),
                            .fds = {{wire::kLocalLinkFd, sockets->theirs.get()}}};
  return run(id, process, wire::ticket_line(ticket), {}).map([&] {
    return std::move(sockets->ours);
  });
}

Result<void> Calls::run(CallId id, os::Process process, std::string_view input, Running running) {
  // Files in memory, unlike pipes, need no reader, and a process that keeps one open cannot block
  // us.
  const auto pid = os::make_memory_file(input).and_then([&](const os::Fd& ticket) {
    return os::make_memory_file("").and_then([&](os::Fd errors) {
      running.errors = std::move(errors);
      process.fds[STDIN_FILENO] = ticket.get();
      process.fds[STDERR_FILENO] = running.errors.get();
      if (bootstrap_.reports_on_stdout()) process.fds[STDOUT_FILENO] = running.errors.get();
      process.grouping = grouping_;
      return children_.start(process, [this, id](ExitStatus status) { on_exit(id, status); });
    });
  });
  if (!pid) {
    if (!running.ticket_file.empty()) unlink(running.ticket_file.c_str());
    return fail(pid.error());
  }
  running.pid = *pid;
  running_[id] = std::move(running);
  return {};
}

void Calls::hang_up(CallId id) {
  // Not SIGKILL: the remote shell may have become the shepherd, with ranks to clean up after.
  if (const auto call = running_.find(id); call != running_.end()) kill(-call->second.pid, SIGTERM);
}

void Calls::on_exit(CallId id, ExitStatus status) {
  const Running call = std::move(running_.extract(id).mapped());
  if (!call.ticket_file.empty()) unlink(call.ticket_file.c_str());
  const std::string errors = os::read_back(call.errors);
  auto failure = bootstrap_.explain(status, errors);
  if (failure && !call.host.empty())
    failure->problem.text = without_name(failure->problem.text, call.host);
  on_ended_(id, std::move(failure), bootstrap_.culprits(errors));
}

}  // namespace muster::launch
