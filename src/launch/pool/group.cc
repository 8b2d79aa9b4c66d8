#include "launch/pool/group.h"

#include <fmt/core.h>

#include <csignal>

#include "launch/bootstrap/calls.h"
#include "os/self.h"
#include "os/signal_watch.h"
#include "verdict/judge.h"

namespace muster::launch {
namespace {

/// The roll call numbers its shepherds from 0, and never gets this far.
constexpr std::uint32_t kFirstGroupShepherd = 1 << 30;
constexpr std::uint32_t kMaxHostsPerGroup = 1 << 14;

/// Starts the shepherd on this host, which needs no help from the batch system.
class LocalBootstrap final : public Bootstrap {
 public:
  os::Process command(std::span<const model::Host>, const Strings& shepherd) const override {
    return {.arguments = shepherd, .environment = os::own_environment()};
  }
};

}  // namespace

ShepherdId first_shepherd_of(GroupId group) {
  return ShepherdId{kFirstGroupShepherd + number(group) * kMaxHostsPerGroup};
}

std::optional<GroupId> group_of(ShepherdId shepherd) {
  if (number(shepherd) < kFirstGroupShepherd) return std::nullopt;
  return GroupId{(number(shepherd) - kFirstGroupShepherd) / kMaxHostsPerGroup};
}

int run_group(const Plan& plan, wire::Ticket ticket) {
  os::EventLoop loop;
  os::Children children(loop);
  std::size_t running = 0;
  const auto report = [&](std::size_t node, const std::string& problem) {
    fmt::print(stderr, "{}: {}\n", plan.hosts[node].name, problem);
  };
  const auto on_ended = [&](CallId call, const auto& failure, const Strings&) {
    if (failure && !failure->problem.text.ends_with(ExitStatus{}.text())) {
      report(number(call), failure->problem.text);
    }
    if (--running == 0) loop.stop();
  };
  const LocalBootstrap here;
  Calls local(children, here, plan.grouping(), on_ended);
  Calls remote(children, *plan.bootstrap, plan.grouping(), on_ended);
  // The batch system signals the shepherds too. We stay until they have cleaned up.
  const os::SignalWatch signals(loop, {SIGTERM}, [&](int) {
    if (plan.roll_call.local) local.hang_up(CallId{number(*plan.roll_call.local)});
  });

  // Each host has a call of its own, so that a dead one takes no other with it.
  const std::uint32_t first = number(ticket.callees.front().shepherd);
  for (std::uint32_t i = 0; i < plan.hosts.size() && i < kMaxHostsPerGroup; ++i) {
    const model::Host& host = plan.hosts[i];
    ticket.callees = {{host.name, ShepherdId{first + i}, host.slots}};
    Calls& calls = plan.roll_call.local == HostId{i} ? local : remote;
    if (const auto started = calls.start(CallId{i}, {&host, 1}, ticket)) {
      ++running;
    } else {
      report(i, started.error().text());
    }
  }
  if (running == 0) return verdict::kExitMachinesFailed;
  loop.run();
  return 0;
}

}  // namespace muster::launch
