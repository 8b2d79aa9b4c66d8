#pragma once

#include <functional>
#include <map>
#include <string>

#include "shepherd/context.h"
#include "shepherd/pmi/server.h"

namespace muster::shepherd::pmi {

/// Connects the PMI server to the ranks, each over a socket pair that it inherits.
class Sockets {
 public:
  /// `on_message` gets each ClientEvent, and each question for the leader.
  Sockets(const Context& context, std::function<void(const wire::Message&)> on_message);

  void add_world(const wire::StartWorld& world) { server_.add_world(world); }
  void forget_world(WorldId world) { server_.forget_world(world); }
  void on(const wire::Answer& answer) { perform(server_.on(answer)); }

  /// Gives the rank's end.
  Result<os::Fd> open(ProcessId process);

  /// First handles whatever the rank has sent.
  void close(ProcessId process);

 private:
  struct Client {
    os::Fd socket;
    std::string unread;
    os::Subscription readable;
  };

  void read(ProcessId process);
  void perform(const Effects& effects);

  os::EventLoop& loop_;
  std::function<void(const wire::Message&)> on_message_;
  Server server_;
  std::map<ProcessId, Client> clients_;
};

}  // namespace muster::shepherd::pmi
