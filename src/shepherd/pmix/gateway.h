#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "os/network.h"
#include "shepherd/context.h"

namespace muster::shepherd::pmix {

/// Where muster-pmix finds its link to the shepherd, and the socket that ranks connect to.
inline constexpr int kLinkFd = 3;
inline constexpr int kListenerFd = 4;

/// The shepherd's side of PMIx. Nothing tells in advance whether a program will want PMIx, and the
/// server is costly to start. So the gateway listens on the server's port itself, and starts the
/// server, handing it the socket, only when a rank connects.
class Gateway {
 public:
  /// `on_message` gets each ClientEvent, and each question or answer for the leader.
  Gateway(const Context& context, std::string scratch_directory,
          std::function<void(const wire::Message&)> on_message);

  /// Calls back, perhaps at once, when the world's ranks may be started.
  void add_world(wire::StartWorld world, std::function<void()> on_ready);
  void forget_world(WorldId world);

  /// What PMIx_server_setup_fork would add, had there been a server to ask.
  void add_variables(Environment& environment, ProcessId process) const;

  /// Passes on an Answer or a Fetch from the leader.
  void send(const wire::Message& message);

  /// Handles, now, whatever the server has sent.
  void poll();

  void stop();

 private:
  void start_server();
  void on_frame(const wire::Bytes& frame);
  void on_failure(const std::string& what);

  const Context& context_;
  std::string scratch_;
  std::function<void(const wire::Message&)> on_message_;
  os::Listener listener_;
  os::Subscription first_connection_;
  std::map<WorldId, wire::StartWorld> worlds_;
  std::map<WorldId, std::function<void()>> awaiting_registration_;
  pid_t server_ = 0;
  std::unique_ptr<wire::Link> link_;
};

}  // namespace muster::shepherd::pmix
