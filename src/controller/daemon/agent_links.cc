#include "controller/daemon/agent_links.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/log.h"
#include "os/network.h"
#include "protocol/lease.h"

namespace muster::controller {
namespace {

constexpr Duration kHandshakeLimit = 20s;
constexpr std::size_t kSpareHandshakes = 256;
constexpr std::size_t kMostMentioned = 64;
constexpr std::size_t kMaxUnsentBytes = 256 * kMiB;

}  // namespace

AgentLinks::AgentLinks(os::EventLoop& loop, Handlers handlers)
    : loop_(loop), handlers_(std::move(handlers)), tls_([this](std::string_view host) {
        const auto found = keys_.find(host);
        return found == keys_.end() ? std::nullopt : std::optional(found->second);
      }) {}

void AgentLinks::listen(os::Fd listener) {
  acceptor_.emplace(loop_, std::move(listener), [this](os::Fd socket) {
    // The oldest unauthenticated connection is dropped, so that idle connections keep no agent out.
    if (peers_.size() - serial_of_.size() >= keys_.size() + kSpareHandshakes) {
      drop(std::ranges::find_if(peers_, [](const auto& peer) { return peer.second.host.empty(); })
               ->first,
           "");
    }
    os::tune_connection(socket.get(), 1min);
    add(tls_.secure(std::move(socket), wire::Tls::Role::kServer), "");
  });
}

void AgentLinks::set_keys(Keys keys) {
  const Keys old = std::exchange(keys_, std::move(keys));
  std::vector<Serial> revoked;
  for (const auto& [serial, peer] : peers_) {
    const auto before = old.find(peer.link->peer());
    const auto after = keys_.find(peer.link->peer());
    if (before != old.end() && (after == keys_.end() || *after != *before))
      revoked.push_back(serial);
  }
  for (const Serial serial : revoked) drop(serial, "its key is no longer good");
}

void AgentLinks::adopt(os::Fd socket, const std::string& host) {
  add(wire::plain_stream(std::move(socket)), host);
}

void AgentLinks::add(std::unique_ptr<wire::Stream> stream, std::string trusted_host) {
  const Serial serial = ++last_serial_;
  wire::Link::Handlers handlers{
      .on_frame =
          [this, serial, trusted_host = std::move(trusted_host)](std::string_view frame) {
            on_frame(
                serial,
                trusted_host.empty() ? std::string(peers_.at(serial).link->peer()) : trusted_host,
                frame);
          },
      .on_close = [this, serial] { drop(serial, "the connection closed"); }};
  peers_[serial].link = std::make_unique<wire::Link>(loop_, std::move(stream), std::move(handlers),
                                                     protocol::kMaxAgentFrameBytes);
}

void AgentLinks::on_frame(Serial serial, const std::string& host, std::string_view frame) {
  Connection& peer = peers_.at(serial);
  const auto received = protocol::decode_up(frame);
  if (received.fault == protocol::FrameFault::kOldRelease) {
    drop(serial, "it is of Muster 0.1");
    return handlers_.on_old_release(host);
  }
  if (peer.host.empty() && received.kind == protocol::AskSettings::kKind && !peer.has_asked) {
    peer.has_asked = true;
    return peer.link->send(encode_down(handlers_.settings_for(host)));
  }
  // An earlier release may decline a part of its settings before it says Hello.
  if (peer.host.empty() && peer.has_asked && received.kind == protocol::Unsupported::kKind) return;
  const auto* hello = received.message ? std::get_if<protocol::Hello>(&*received.message) : nullptr;
  if (received.fault == protocol::FrameFault::kMalformed ||
      (hello != nullptr) != peer.host.empty()) {
    if (peer.host.empty()) os::log(fmt::format("{} does not speak Muster's protocol", host));
    return drop(serial, "it sent a malformed message");
  }
  peer.quiet_for = 0ms;
  if (hello != nullptr) {
    if (const auto admitted = handlers_.admit(host, *hello); !admitted) {
      peer.link->send(encode_down(protocol::Rejected{admitted.error().text()}));
      return drop(serial, "");
    }
    hang_up(host, "it has connected again");
    peer.host = host;
    peer.capabilities = hello->capabilities;
    peer.since_ping = 24h;  // The first ping tells the agent its timeout.
    serial_of_[host] = serial;
    os::log(host + " is connected");
    peer.link->send(encode_down(protocol::Welcome{}));
  }
  const auto is_new = [&](const std::string& what) {
    return peer.mentioned.size() < kMostMentioned && peer.mentioned.insert(what).second;
  };
  if (const auto* answer =
          received.message ? std::get_if<protocol::Unsupported>(&*received.message) : nullptr) {
    if (!is_new("theirs " + answer->kind)) return;
  } else if (received.is_unsupported()) {
    peer.link->send(encode_down(unsupported(received)));
    if (is_new("ours " + received.kind))
      os::log(fmt::format("this controller {} from {}", describe(unsupported(received)), host));
  }
  if (received.message) handlers_.on_message(host, *received.message);
}

bool AgentLinks::send(const std::string& host, const protocol::ToAgent& message) {
  const auto found = serial_of_.find(host);
  if (found == serial_of_.end()) return false;
  Connection& peer = peers_.at(found->second);
  const bool is_taken = protocol::has_capability(peer.capabilities, kind_of(message));
  if (is_taken) {
    const auto* lease = std::get_if<protocol::Lease>(&message);
    peer.link->send(lease != nullptr ? encode_down(with_keys(*lease, host)) : encode_down(message));
  } else if (peer.mentioned.emplace(kind_of(message)).second) {
    os::log(fmt::format("{} does not support '{}', and so is not sent it", host, kind_of(message)));
  }
  return is_taken;
}

protocol::Lease AgentLinks::with_keys(protocol::Lease lease, const std::string& node) const {
  for (protocol::Witness& witness : lease.witnesses) {
    if (const auto own = keys_.find(witness.host); own != keys_.end())
      witness.key = protocol::witness_key(own->second, node);
  }
  return lease;
}

void AgentLinks::on_tick(Duration period, Duration lost_after) {
  std::vector<Serial> silent;
  for (auto& [serial, peer] : peers_) {
    peer.quiet_for += period;
    if (peer.quiet_for > (peer.host.empty() ? kHandshakeLimit : lost_after) ||
        peer.link->unsent_bytes() > kMaxUnsentBytes) {
      silent.push_back(serial);
    } else if (!peer.host.empty() && (peer.since_ping += period) >= lost_after / 4) {
      peer.since_ping = 0ms;
      peer.link->send(protocol::encode_down(protocol::Ping{lost_after}));
    }
  }
  for (const Serial serial : silent) drop(serial, "it has stopped answering");
}

void AgentLinks::hang_up(const std::string& host, std::string_view why) {
  if (const auto found = serial_of_.find(host); found != serial_of_.end()) drop(found->second, why);
}

Strings AgentLinks::hosts() const {
  Strings hosts;
  for (const auto& [host, serial] : serial_of_) hosts.push_back(host);
  return hosts;
}

void AgentLinks::drop(Serial serial, std::string_view why) {
  const Connection peer = std::move(peers_.extract(serial).mapped());
  if (peer.host.empty()) return;
  serial_of_.erase(peer.host);
  os::log(fmt::format("{} is disconnected: {}", peer.host, why));
  handlers_.on_gone(peer.host, peer.quiet_for);
}

}  // namespace muster::controller
