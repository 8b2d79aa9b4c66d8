// muster-shepherd [TICKET_FILE]: one host's part in a launch. Only `muster` starts it.
#include <fmt/core.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "os/cpus.h"
#include "os/files.h"
#include "os/self.h"
#include "shepherd/container/entry.h"
#include "shepherd/shepherd.h"
#include "shepherd/task_prolog.h"

namespace muster::shepherd {
namespace {

constexpr int kCannotRun = 126;      // Tells the leader that trying again is of no use.
constexpr int kCannotConnect = 255;  // As ssh has it.

Result<wire::Ticket> read_ticket(const Strings& arguments) {
  if (!arguments.empty()) {
    const auto line = os::read_file(arguments[0]);
    if (!line) return fail(line.error());
    unlink(arguments[0].c_str());
    return wire::parse_ticket_line(*line);
  }
  std::string line(value_of(os::own_environment(), wire::kTicketVariable));
  unsetenv(wire::kTicketVariable);
  if (!line.empty()) return wire::parse_ticket_line(line);
  while (!contains(line, "\n") && line.size() < kMiB &&
         os::read_some(STDIN_FILENO, line) == os::ReadStatus::kData) {
  }
  return wire::parse_ticket_line(line);
}

Result<wire::Ticket::Callee> own_callee(const wire::Ticket& ticket) {
  if (ticket.callees.size() == 1) return ticket.callees.front();
  const std::string node(value_of(os::own_environment(), "SLURMD_NODENAME"));
  const auto callee = std::ranges::find(ticket.callees, node, &wire::Ticket::Callee::host);
  if (callee != ticket.callees.end()) return *callee;
  return fail({.cause = fmt::format("the ticket is not for the node '{}'", node)});
}

int give_up(const Error& error, int exit_code) {
  static_cast<void>(
      os::write_all(STDERR_FILENO, fmt::format("muster-shepherd: {}\n", error.text())));
  return exit_code;
}

int serve(const Strings& arguments) {
  if (!arguments.empty() && arguments[0] == kTaskPrologFlag)
    return give_up(run_task_after_prolog(arguments), kCannotRun);
  if (container::is_entry(arguments)) return give_up(container::enter(arguments), kCannotRun);
  os::prepare_standard_streams();
  const auto ticket = read_ticket(arguments);
  const auto callee = ticket.and_then(own_callee);
  if (!callee) return give_up(callee.error(), kCannotRun);

  if (callee->share && callee->share->hardware.has_real_cpus &&
      !os::CpuMask(callee->share->hardware.topology.cpus()).apply()) {
    return give_up(system_error("cannot move to the step's CPUs"), kCannotRun);
  }

  // From here on we notice the leader's end by ourselves, and have cleaning up to do after it.
  prctl(PR_SET_PDEATHSIG, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  os::raise_open_file_limit();
  // Without these, malloc would return each batch of output to the kernel and fault it in again.
  mallopt(M_MMAP_THRESHOLD, 1 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 2 * kMiB);
  const auto result = Shepherd(*ticket, *callee).run();
  return result ? 0 : give_up(result.error(), kCannotConnect);
}

}  // namespace
}  // namespace muster::shepherd

int main(int argc, char** argv) { return muster::shepherd::serve({argv + 1, argv + argc}); }
