#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "os/event_loop.h"
#include "shepherd/dialer.h"
#include "wire/liveness.h"
#include "wire/messages.h"
#include "wire/ticket.h"
#include "wire/tls.h"

namespace muster::shepherd {

/// A shepherd's connection to its parent: it dials, says Hello, and notices the parent's loss.
/// Only proof that the parent has heard us keeps the connection alive, so we never go on for long
/// after the parent has given us up.
class Uplink {
 public:
  struct Handlers {
    std::function<void(const wire::Envelope&)> on_envelope;
    std::function<void()> on_lost;  ///< The owner may then call `rejoin`.
    std::function<void(const Error&)> on_gave_up;
  };

  Uplink(os::EventLoop& loop, wire::Tls& tls, const wire::Ticket& ticket, ShepherdId self,
         Handlers handlers);

  /// Dropped if there is no connection.
  void send(ShepherdId from, const wire::Packet& packet);

  /// Starts the heartbeats.
  void watch_parent(Duration lost_after);

  /// Lets the parent know that we are about to be stopped, or that we no longer are.
  void set_suspending(bool suspending);

  int socket() const { return link_ ? link_->fd() : -1; }
  bool is_with_leader() const { return is_with_leader_; }

  void move_to(os::Addresses parent);

  /// Looks for the leader. False if we were started by it, for then it is the one that has gone.
  bool rejoin();

 private:
  /// A connection to one address, which becomes the link if its handshake is the first to succeed.
  struct Candidate {
    os::Address address;
    os::Fd socket;
    os::Subscription connected;
    std::unique_ptr<wire::Link> link;
  };

  void dial(Dialer::Round round);
  void try_next_address();
  void on_connected(Candidate& candidate);
  void on_candidate_failed(Candidate& candidate, int error);
  void end_round(bool timed_out);
  void open_link(Candidate& candidate, std::unique_ptr<wire::Stream> stream);
  void on_open(Candidate& candidate);
  void on_frame(const wire::Bytes& frame);
  void send_heartbeat();
  void lose();

  os::EventLoop& loop_;
  wire::Tls& tls_;
  ShepherdId self_;
  os::Addresses parent_;
  os::Addresses leader_;
  Handlers handlers_;
  Dialer dialer_;

  os::Addresses untried_;
  std::list<Candidate> candidates_;
  std::string last_failure_;
  bool refused_ = false;
  bool is_with_leader_ = true;
  os::Subscription next_address_;
  os::Subscription round_timer_;

  std::unique_ptr<wire::Link> link_;
  std::uint32_t connections_ = 0;
  std::optional<wire::Liveness> liveness_;
  bool suspending_ = false;
  os::Subscription tick_;
};

}  // namespace muster::shepherd
