#pragma once

#include <memory>

#include "agent/checks/health_reporter.h"
#include "agent/keepers.h"
#include "agent/node_memory.h"
#include "agent/uplink.h"
#include "agent/witness.h"
#include "config/config.h"
#include "protocol/client_listener.h"

namespace muster::agent {

/// One for each node and login host. It runs what the controller sends, and relays for the clients
/// on its host. It holds nothing that it cannot read back from the node's disk.
class Agent {
 public:
  struct Options {
    std::string name;    ///< The node's, if that is not the host's.
    std::string cgroup;  ///< One that has been delegated to us, if not our own.
    std::function<Result<os::Fd>()> connect_here;  ///< For a controller in this process.
  };

  static Result<std::unique_ptr<Agent>> start(os::EventLoop& loop, os::Children& children,
                                              const config::Location& location,
                                              const config::Config& config, Options options);

 private:
  Agent() = default;
  void offer(resource::Hardware found);
  Result<void> listen(os::EventLoop& loop, const config::Location& location);
  void connect(os::EventLoop& loop, os::Children& children);
  void on_message(protocol::ToAgent message);
  void refresh_hello();
  void send_heartbeat();
  void on_lease(const protocol::Lease& lease);
  void on_forget(const protocol::Forget& forget);
  void recollect();
  void on_keeper_message(const protocol::FromAgent& message);
  void tell(const protocol::FromAgent& message);

  os::Fd lock_;
  protocol::Hello hello_;
  bool denies_devices_ = false;
  Uplink::Route route_;
  std::optional<Uplink> uplink_;
  std::optional<Keepers> keepers_;
  std::optional<NodeMemory> memory_;
  std::optional<Witness> witness_;          ///< Not in a personal cluster.
  std::uint32_t terms_ = 0;                 ///< Of the latest lease on this connection.
  std::optional<HealthReporter> reporter_;  ///< Not in a personal cluster.
  std::optional<protocol::ClientListener> listener_;
};

}  // namespace muster::agent
