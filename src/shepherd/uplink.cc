#include "shepherd/uplink.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>

namespace muster::shepherd {
namespace {

/// How long an address has to itself before the next is tried beside it.
constexpr Duration kHeadStart = 150ms;

}  // namespace

Uplink::Uplink(os::EventLoop& loop, wire::Tls& tls, const wire::Ticket& ticket, ShepherdId self,
               Handlers handlers)
    : loop_(loop),
      tls_(tls),
      self_(self),
      parent_(ticket.parent),
      leader_(ticket.leader),
      handlers_(std::move(handlers)),
      dialer_(std::random_device()()) {
  if (leader_.empty()) {
    fcntl(wire::kLocalLinkFd, F_SETFD, FD_CLOEXEC);
    open_link(candidates_.emplace_back(), wire::plain_stream(os::Fd(wire::kLocalLinkFd)));
  } else {
    dial(dialer_.begin(!parent_.empty()));
  }
}

void Uplink::send(ShepherdId from, const wire::Packet& packet) {
  if (link_) wire::send(*link_, {&from, 1}, packet);
}

void Uplink::move_to(os::Addresses parent) {
  parent_ = std::move(parent);
  dial(dialer_.begin(/*has_parent=*/true));
}

bool Uplink::rejoin() {
  if (!leader_.empty()) dial(dialer_.on_lost());
  return !leader_.empty();
}

void Uplink::dial(Dialer::Round round) {
  link_.reset();
  tick_.cancel();
  round_timer_ = loop_.after(round.delay, [this, round] {
    const auto& addresses = round.target == Dialer::Target::kParent ? parent_ : leader_;
    is_with_leader_ = round.target == Dialer::Target::kLeader;
    untried_.assign(addresses.rbegin(), addresses.rend());
    refused_ = false;
    round_timer_ = loop_.after(round.timeout + kHeadStart * std::ssize(addresses),
                               [this] { end_round(/*timed_out=*/true); });
    try_next_address();
  });
}

void Uplink::try_next_address() {
  if (untried_.empty()) {
    if (candidates_.empty()) end_round(/*timed_out=*/false);
    return;
  }
  Candidate& candidate = candidates_.emplace_back(Candidate{.address = untried_.back()});
  untried_.pop_back();
  auto socket = os::start_connecting(candidate.address);
  if (!socket) return on_candidate_failed(candidate, ENETUNREACH);
  candidate.socket = std::move(*socket);
  candidate.connected =
      loop_.when_writable(candidate.socket.get(), [this, &candidate] { on_connected(candidate); });
  next_address_ = loop_.after(kHeadStart, [this] { try_next_address(); });
}

void Uplink::on_connected(Candidate& candidate) {
  candidate.connected.cancel();
  if (const int error = os::connect_error(candidate.socket.get())) {
    return on_candidate_failed(candidate, error);
  }
  // An address such as a container bridge's is on every host, so only the handshake can tell.
  os::tune_connection(candidate.socket.get(), 1s);
  open_link(candidate, tls_.secure(std::move(candidate.socket), wire::Tls::Role::kClient));
}

void Uplink::on_candidate_failed(Candidate& candidate, int error) {
  if (!candidate.address.is_loopback() || last_failure_.empty()) {
    last_failure_ = fmt::format("{} port {}: {}", candidate.address.ip, candidate.address.port,
                                std::strerror(error));
  }
  // A refusal on our own loopback says nothing about a leader on another host.
  const bool is_telling = !candidate.address.is_loopback() || leader_.front().is_loopback();
  refused_ = refused_ || (error == ECONNREFUSED && is_telling);
  candidates_.remove_if([&](const Candidate& other) { return &other == &candidate; });
  try_next_address();
}

void Uplink::end_round(bool timed_out) {
  if (timed_out && !candidates_.empty()) {
    const os::Address& address = candidates_.front().address;
    last_failure_ = fmt::format("{} port {}: no answer", address.ip, address.port);
  }
  candidates_.clear();
  next_address_.cancel();
  round_timer_.cancel();
  if (const auto round = dialer_.on_failed(refused_ && !timed_out)) return dial(*round);
  handlers_.on_gave_up({.cause = fmt::format("cannot connect back to {}", last_failure_)});
}

void Uplink::open_link(Candidate& candidate, std::unique_ptr<wire::Stream> stream) {
  const auto on_close = [this, &candidate] {
    link_ ? lose() : on_candidate_failed(candidate, ECONNRESET);
  };
  candidate.link = std::make_unique<wire::Link>(
      loop_, std::move(stream),
      wire::Link::Handlers{.on_frame = [this](const wire::Bytes& frame) { on_frame(frame); },
                           .on_close = on_close,
                           .on_open = [this, &candidate] { on_open(candidate); }});
}

void Uplink::on_open(Candidate& candidate) {
  link_ = std::move(candidate.link);
  candidates_.clear();
  next_address_.cancel();
  send(self_, wire::pack(wire::Hello{++connections_}));
  // The heartbeats begin with the Job, and the parent could die before it has sent that.
  if (!leader_.empty()) round_timer_ = loop_.after(1min, [this] { lose(); });
}

void Uplink::on_frame(const wire::Bytes& frame) {
  const auto envelope = wire::open_envelope(frame);
  if (!envelope) return lose();
  if (!envelope->packet.is<wire::Heartbeat>()) return handlers_.on_envelope(*envelope);
  if (const auto heartbeat = wire::unpack(envelope->packet); heartbeat && liveness_)
    liveness_->on_echoed(std::get<wire::Heartbeat>(*heartbeat).sent);
}

void Uplink::watch_parent(Duration lost_after) {
  round_timer_.cancel();
  liveness_.emplace(lost_after);
  tick_ = loop_.every(wire::Liveness::tick_for(lost_after), [this] {
    // A leader that has merely stalled is waited for, as stopping it must not cost the job. Any
    // other parent must itself answer, since the leader may have lost it.
    const bool is_excused = is_with_leader_ && os::is_acknowledged(link_->fd());
    if (liveness_->on_tick(is_excused) == wire::Liveness::Status::kUnreachable) return lose();
    send_heartbeat();
  });
}

void Uplink::send_heartbeat() {
  send(self_, wire::pack(wire::Heartbeat{suspending_, liveness_ ? liveness_->now() : 0ms}));
}

void Uplink::set_suspending(bool suspending) {
  suspending_ = suspending;
  send_heartbeat();
}

void Uplink::lose() {
  link_.reset();
  tick_.cancel();
  round_timer_.cancel();
  handlers_.on_lost();
}

}  // namespace muster::shepherd
