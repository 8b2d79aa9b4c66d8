#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "os/event_loop.h"
#include "os/network.h"
#include "wire/liveness.h"
#include "wire/messages.h"
#include "wire/tls.h"

namespace muster::wire {

/// The connections from one node of the tree, the leader or a shepherd, to its children. It admits
/// children, gives each the Job, watches that they live, and routes messages to and from all below
/// them.
class Downlinks {
 public:
  /// Gets what any descendant sends, and a Joined and a Lost for each connection of a child.
  using OnPacket = std::function<void(ShepherdId from, const Packet& packet)>;

  /// `self` is nothing for the leader.
  Downlinks(os::EventLoop& loop, Tls& tls, std::optional<ShepherdId> self, const Job& job,
            OnPacket on_packet);

  /// Where children should connect. The first call starts listening.
  Result<os::Addresses> listen();
  void stop_listening();

  /// Takes a child that we started ourselves, on a socket that nobody else can reach.
  void adopt(os::Fd socket);

  /// Recipients that are not below us are skipped.
  void send(std::span<const ShepherdId> recipients, const Packet& packet);

  /// Closes every connection, and reports none of them as lost.
  void drop_all();

 private:
  struct Child {
    std::optional<ShepherdId> id;  ///< Known from its Hello.
    std::uint32_t connection = 0;
    std::unique_ptr<Link> link;
    Liveness liveness;
    Duration last_heartbeat{};
    os::Subscription hello_deadline;
  };

  struct Route {
    Child* child;
    std::uint32_t connection;
  };

  void accept();
  Child& add(std::unique_ptr<Stream> stream);
  void on_frame(Child& child, const Bytes& frame);
  void learn_route(ShepherdId to, Route route);
  void drop(Child& child, Lost::How how);
  void on_tick();

  os::EventLoop& loop_;
  Tls& tls_;
  std::optional<ShepherdId> self_;
  Packet job_;
  Duration lost_after_;
  OnPacket on_packet_;
  os::Listener listener_;
  os::Addresses addresses_;
  std::list<Child> children_;
  std::map<ShepherdId, Route> routes_;
  os::Subscription acceptable_;
  os::Subscription tick_;
};

}  // namespace muster::wire
