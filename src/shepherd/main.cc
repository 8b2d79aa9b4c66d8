// muster-shepherd [TICKET_FILE]: one host's part in a launch. Only `muster` starts it.
#include <fmt/core.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "os/self.h"
#include "shepherd/shepherd.h"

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
  std::string line;
  while (!contains(line, "\n") && line.size() < kMiB &&
         os::read_some(STDIN_FILENO, line) == os::ReadStatus::kData) {
  }
  return wire::parse_ticket_line(line);
}

Result<wire::Ticket::Seat> own_seat(const wire::Ticket& ticket) {
  if (ticket.seats.size() == 1) return ticket.seats.front();
  const std::string node(value_of(os::own_environment(), "SLURMD_NODENAME"));
  const auto seat = std::ranges::find(ticket.seats, node, &wire::Ticket::Seat::host);
  if (seat != ticket.seats.end()) return *seat;
  return fail({.cause = fmt::format("the ticket is not for the node '{}'", node)});
}

int give_up(const Error& error, int exit_code) {
  static_cast<void>(
      os::write_all(STDERR_FILENO, fmt::format("muster-shepherd: {}\n", error.text())));
  return exit_code;
}

int serve(const Strings& arguments) {
  os::prepare_standard_streams();
  const auto ticket = read_ticket(arguments);
  const auto seat = ticket.and_then(own_seat);
  if (!seat) return give_up(seat.error(), kCannotRun);

  // From here on we notice the leader's end by ourselves, and have cleaning up to do after it.
  prctl(PR_SET_PDEATHSIG, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  os::raise_open_file_limit();
  // Or each batch of output would be given back to the kernel, and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 1 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 2 * kMiB);
  const auto outcome = Shepherd(*ticket, *seat).run();
  return outcome ? 0 : give_up(outcome.error(), kCannotConnect);
}

}  // namespace
}  // namespace muster::shepherd

int main(int argc, char** argv) { return muster::shepherd::serve({argv + 1, argv + argc}); }
