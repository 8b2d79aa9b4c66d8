#pragma once

#include <memory>

#include "agent/checks/health_reporter.h"
#include "agent/keepers.h"
#include "agent/node_memory.h"
#include "agent/settings_store.h"
#include "agent/uplink.h"
#include "agent/witness.h"
#include "config/host_config.h"
#include "protocol/client_listener.h"

namespace muster::agent {

/// One for each node and login host. It runs what the controller sends, and relays for the clients
/// on its host. It holds nothing that it cannot read back from the node's disk.
class Agent {
 public:
  struct Options {
    std::string cgroup;  ///< One that has been delegated to us, if not our own.
    std::function<Result<os::Fd>()> connect_here;  ///< For a controller in this process.
  };

  static Result<std::unique_ptr<Agent>> start(os::EventLoop& loop, os::Children& children,
                                              const config::Location& location,
                                              config::HostConfig host, Options options);

 private:
  Agent(os::EventLoop& loop, os::Children& children, config::HostConfig host, std::string delegated)
      : loop_(loop),
        children_(children),
        host_(std::move(host)),
        delegated_(std::move(delegated)) {}
  Strings controllers() const;
  void apply_settings();
  void on_settings(protocol::HostSettings settings);
  std::string unenforced() const;
  void greet();
  void offer(resource::Hardware found);
  void offer_checkpoints();
  Result<void> listen(const config::Location& location);
  void connect();
  void on_message(protocol::ToAgent message);
  void refresh_hello();
  void send_heartbeat();
  void on_lease(const protocol::Lease& lease);
  void on_forget(const protocol::Forget& forget);
  void recollect();
  void on_keeper_message(const protocol::FromAgent& message);
  void tell(const protocol::FromAgent& message);

  os::EventLoop& loop_;
  os::Children& children_;
  config::HostConfig host_;
  std::string delegated_;
  std::optional<NodeFacts> prepared_;  ///< The cgroups for jobs, once they have been wanted.
  os::Fd lock_;
  protocol::Hello hello_;
  bool has_greeted_ = false;  ///< On this connection.
  Uplink::Route route_;
  std::optional<Uplink> uplink_;
  std::optional<Keepers> keepers_;
  std::optional<NodeMemory> memory_;
  std::optional<Witness> witness_;          ///< Not in a personal cluster.
  std::uint32_t terms_ = 0;                 ///< Of the latest lease on this connection.
  std::optional<HealthReporter> reporter_;  ///< Not in a personal cluster.
  std::optional<SettingsStore> store_;      ///< Not in a personal cluster.
  std::optional<protocol::ClientListener> listener_;
};

}  // namespace muster::agent
