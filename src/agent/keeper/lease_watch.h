#pragma once

#include "os/event_loop.h"
#include "protocol/lease.h"

namespace muster::agent {

/// Keeps a keeper's lease: it asks the witnesses when the controller's grants stop coming, and says
/// when the lease has run out or is back. It needs no agent.
class LeaseWatch {
 public:
  LeaseWatch(os::EventLoop& loop, std::string node, std::optional<protocol::Lease> first,
             std::function<void()> on_change);

  void on(protocol::Lease lease);
  bool holds() const;

  /// Whether the controller would give up on this node if it heard nothing.
  bool can_end() const { return holder_.can_end(); }

 private:
  void look();
  void ask(const protocol::Renewal& renewal);
  void take_answer();

  os::EventLoop& loop_;
  std::string node_;
  std::function<void()> on_change_;
  protocol::LeaseHolder holder_;
  bool was_held_ = false;
  os::Fd socket_;  ///< Opened for the first round, since most jobs never need one.
  os::Subscription reading_;
  os::Subscription timer_;
};

}  // namespace muster::agent
