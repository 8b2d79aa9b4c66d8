#include <fmt/core.h>

#include <csignal>

#include "farm/crew/crew.h"
#include "launch/bootstrap/calls.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::farm {
namespace {

/// The node that runs the script needs no help from the batch system.
class Here final : public launch::Bootstrap {
 public:
  os::Process command(std::span<const request::Host>, const Strings& shepherd) const override {
    return {.arguments = shepherd, .environment = os::own_environment()};
  }
};

}  // namespace

Result<int> join_farm(const std::string& ticket_file) {
  os::prepare_standard_streams();
  auto ticket = os::read_file(ticket_file).and_then(wire::parse_ticket_line);
  if (!ticket) return fail(ticket.error());
  const auto plan = plan_hosts({});
  if (!plan) return fail(plan.error());

  os::EventLoop loop;
  os::Children children(loop);
  std::size_t running = 0;
  const auto report = [&](std::size_t node, const std::string& problem) {
    fmt::print(stderr, "{}: {}\n", plan->hosts[node].name, problem);
  };
  const auto on_ended = [&](launch::CallId call, const auto& failure, const Strings&) {
    if (failure && !failure->problem.text.ends_with(ExitStatus{}.text())) {
      report(number(call), failure->problem.text);
    }
    if (--running == 0) loop.stop();
  };
  const Here here;
  launch::Calls local(children, here, on_ended);
  launch::Calls remote(children, *plan->bootstrap, on_ended);
  // The batch system signals the shepherds too. We stay until they have cleaned up.
  const os::SignalWatch signals(loop, {SIGTERM}, [&](int) {
    if (plan->roll_call.local) local.hang_up(launch::CallId{number(*plan->roll_call.local)});
  });

  // A call for each node, so that a dead one takes no other with it.
  const std::uint32_t first = number(ticket->seats.front().shepherd);
  for (std::uint32_t i = 0; i < plan->hosts.size() && i < kMaxNodesPerAllocation; ++i) {
    const request::Host& host = plan->hosts[i];
    ticket->seats = {{host.name, ShepherdId{first + i}, host.slots}};
    launch::Calls& calls = plan->roll_call.local == HostId{i} ? local : remote;
    if (const auto started = calls.start(launch::CallId{i}, {&host, 1}, *ticket)) {
      ++running;
    } else {
      report(i, started.error().text());
    }
  }
  if (running == 0) return verdict::kExitMachinesFailed;
  loop.run();
  return 0;
}

}  // namespace muster::farm
