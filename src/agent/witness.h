#pragma once

#include "os/event_loop.h"
#include "protocol/lease.h"

namespace muster::agent {

/// Answers the keepers of nodes that have lost the controller, and tells the controller that it
/// has. Every agent does this, as a keeper may still count on one that is no longer among the
/// witnesses.
class Witness {
 public:
  /// Takes `port` for UDP, so that it is found again after a restart. If another agent on this host
  /// has that, it takes any.
  Witness(os::EventLoop& loop, std::string key, std::uint16_t port);

  /// Empty if it has no socket.
  os::Addresses addresses() const;

  protocol::Testimony testify(const protocol::Inquiry& inquiry) const {
    return record_.testify(inquiry);
  }

 private:
  void answer();

  std::string key_;
  protocol::WitnessRecord record_;
  os::Listener socket_;
  os::Subscription reading_;
};

}  // namespace muster::agent
