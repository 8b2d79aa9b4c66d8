#pragma once

#include <functional>
#include <map>

#include "os/event_loop.h"
#include "protocol/agent_messages.h"
#include "wire/link.h"

namespace muster::protocol {

/// Accepts connections for as long as it lives, and rests while there are no descriptors to spare.
class Acceptor {
 public:
  Acceptor(os::EventLoop& loop, os::Fd listener, std::function<void(os::Fd)> on_accepted);

 private:
  void listen();

  os::EventLoop& loop_;
  os::Fd listener_;
  std::function<void(os::Fd)> on_accepted_;
  os::Subscription waiting_;
};

/// The Unix socket of a host's clients. It asks the kernel who each one is, and drops one that
/// sends too much, stalls, or calls again before it has taken its reply.
class ClientListener {
 public:
  struct Handlers {
    std::function<void(Channel, UserId, std::string_view frame)> on_call;
    std::function<void(Channel)> on_gone;  ///< Only if a reply was still owed.
  };

  ClientListener(os::EventLoop& loop, os::Fd listener, Handlers handlers);

  void reply(Channel channel, std::string_view frame);

  /// Hangs up on those who are owed a reply. They will call again.
  void drop_waiting();

  bool is_empty() const { return clients_.empty(); }

 private:
  struct Client {
    UserId user{};
    std::unique_ptr<wire::Link> link;
    bool is_owed_reply = false;
    int idle_sweeps = 0;
  };

  void admit(os::Fd socket);
  void on_frame(Channel channel, std::string_view frame);
  void drop(Channel channel);
  void sweep();

  os::EventLoop& loop_;
  Handlers handlers_;
  std::map<Channel, Client> clients_;
  std::map<UserId, std::size_t> counts_;
  std::uint64_t last_channel_ = 0;
  os::Subscription sweeping_;
  Acceptor acceptor_;
};

}  // namespace muster::protocol
