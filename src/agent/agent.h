#pragma once

#include <memory>

#include "agent/checks/lookout.h"
#include "agent/keepers.h"
#include "agent/uplink.h"
#include "controller/config/config.h"
#include "controller/daemon/door.h"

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
                                              const client::Location& location,
                                              const controller::Config& config, Options options);

 private:
  Agent() = default;
  Result<void> open_door(os::EventLoop& loop, const client::Location& location);
  void connect(os::EventLoop& loop, os::Children& children);
  void on_message(controller::ToAgent message);
  void on_keepers_word(const controller::FromAgent& message);
  void tell(const controller::FromAgent& message);

  os::Fd lock_;
  controller::Hello hello_;
  Uplink::Route route_;
  std::optional<Uplink> uplink_;
  std::optional<Keepers> keepers_;
  std::optional<Lookout> lookout_;  ///< Not in a personal cluster.
  std::optional<controller::Door> door_;
};

}  // namespace muster::agent
