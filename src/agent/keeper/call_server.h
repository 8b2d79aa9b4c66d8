#pragma once

#include "agent/attempt_file.h"
#include "protocol/keeper_calls.h"
#include "wire/link.h"
#include "wire/tls.h"

namespace muster::agent {

/// Takes the calls of a job's own commands: from its owner's processes on this node, from root, and
/// from whoever has this keeper's key on another host.
class CallServer {
 public:
  enum class Caller : std::uint64_t {};

  struct Handlers {
    std::function<void(Caller, protocol::KeeperCall)> on_call;
    std::function<void(Caller)> on_gone;
  };

  CallServer(os::EventLoop& loop, const Assignment& assignment, Handlers handlers)
      : loop_(loop), assignment_(assignment), handlers_(std::move(handlers)) {}

  Result<void> listen_here();

  /// Opens a port at the first call, since most jobs never need one.
  const protocol::KeeperContact& contact();

  void reply(Caller caller, const protocol::KeeperReply& reply);

 private:
  struct Connection {
    std::unique_ptr<wire::Link> link;
    os::Subscription handshake_limit;
  };

  void accept(bool is_remote);
  void resume_accepting();
  void drop(Caller caller);

  os::EventLoop& loop_;
  const Assignment& assignment_;
  Handlers handlers_;
  protocol::KeeperContact contact_;
  std::optional<wire::Tls> tls_;
  os::Fd local_listener_;
  os::Fd remote_listener_;
  os::Subscription accepting_locally_;
  os::Subscription accepting_remotely_;
  std::map<Caller, Connection> connections_;
  Caller last_caller_{};
};

}  // namespace muster::agent
