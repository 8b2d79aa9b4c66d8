// `muster cluster knock HOST PORT COMMAND...`: runs a command once a host is known to be alive.
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <list>

#include "cli/cluster/commands.h"
#include "os/event_loop.h"
#include "os/network.h"
#include "os/process.h"

namespace muster::cli {
namespace {

constexpr int kCannotRun = 126;
constexpr int kCannotConnect = 255;  // As ssh has it.

/// Gives 0 once any address accepts or refuses a connection, or else the errno of the last to fail.
int knock_at(const os::Addresses& addresses) {
  struct Try {
    os::Fd socket;
    os::Subscription connecting;
  };
  os::EventLoop loop;
  std::list<Try> tries;
  int error = ENETUNREACH;
  for (const os::Address& address : addresses) {
    auto socket = os::start_connecting(address);
    if (!socket) continue;
    const auto one = tries.insert(tries.end(), Try{std::move(*socket)});
    one->connecting = loop.when_writable(one->socket.get(), [&, one] {
      const int outcome = os::connect_error(one->socket.get());
      if (error != 0) error = outcome == ECONNREFUSED ? 0 : outcome;
      if (error == 0 || tries.size() == 1) loop.stop();
      tries.erase(one);
    });
  }
  if (!tries.empty()) loop.run();
  return error;
}

}  // namespace

int cluster_knock(const Strings& arguments) {
  const auto port =
      arguments.size() < 3 ? std::nullopt : parse_integer<std::uint16_t>(arguments[1]);
  if (!port) return kCannotRun;
  // The command may know a host that the name service does not.
  const os::Addresses addresses = os::look_up(arguments[0], *port);
  if (const int error = addresses.empty() ? 0 : knock_at(addresses)) {
    fmt::print(stderr, "cannot connect to port {}: {}\n", *port, std::strerror(error));
    return kCannotConnect;
  }
  Strings command(arguments.begin() + 2, arguments.end());
  execvp(command[0].c_str(), os::argv_of(command).data());
  fmt::print(stderr, "{}\n", system_error("cannot run " + command[0]).text());
  return kCannotRun;
}

}  // namespace muster::cli
