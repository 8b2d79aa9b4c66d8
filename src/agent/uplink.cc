#include "agent/uplink.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "os/log.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr Duration kLookUpLimit = 10s;
constexpr Duration kConnectLimit = 3s;
constexpr Duration kHandshakeLimit = 15s;
constexpr Duration kShortestPause = 20ms;
constexpr Duration kLongestPause = 2s;

}  // namespace

Uplink::Uplink(os::EventLoop& loop, os::Children& children, Route route, Handlers handlers)
    : loop_(loop), children_(children), route_(std::move(route)), handlers_(std::move(handlers)) {
  timer_ = loop_.after(0ms, [this] { dial(); });
}

void Uplink::set_controllers(const Strings& controllers) {
  const std::string present = controller();
  route_.controllers = controllers;
  const auto same = std::ranges::find(controllers, present);
  turn_ = static_cast<std::size_t>(same - controllers.begin());
}

void Uplink::dial() {
  if (route_.connect_here) {
    auto socket = route_.connect_here();
    return socket ? attach(wire::plain_stream(std::move(*socket)))
                  : on_failed(socket.error().text());
  }
  if (!untried_.empty()) return try_next_address();
  children_.capture_forked(
      [this] { return wire::encode(os::look_up(controller(), route_.port)); }, kLookUpLimit,
      [this](const std::optional<std::string>& bytes) {
        auto found = wire::decode<os::Addresses>(bytes.value_or("")).value_or(os::Addresses{});
        if (!found.empty()) known_[controller()].assign(found.rbegin(), found.rend());
        untried_ = known_[controller()];
        untried_.empty() ? on_failed("its name is unknown") : try_next_address();
      });
}

void Uplink::try_next_address() {
  auto socket = os::start_connecting(untried_.back());
  untried_.pop_back();
  if (!socket) return on_failed(socket.error().text());
  socket_ = std::move(*socket);
  expect_message_within(kConnectLimit);
  connecting_ = loop_.when_writable(socket_.get(), [this] {
    connecting_.cancel();
    if (const int error = os::connect_error(socket_.get())) return on_failed(std::strerror(error));
    os::tune_connection(socket_.get(), 1min);
    attach(route_.tls->secure(std::move(socket_), wire::Tls::Role::kClient));
  });
}

void Uplink::attach(std::unique_ptr<wire::Stream> stream) {
  expect_message_within(kHandshakeLimit);
  link_ = std::make_unique<wire::Link>(
      loop_, std::move(stream),
      wire::Link::Handlers{.on_frame = [this](std::string_view frame) { on_frame(frame); },
                           .on_close = [this] { on_failed(explain_close()); },
                           .on_open =
                               [this] {
                                 is_open_ = true;
                                 handlers_.on_open();
                               }},
      protocol::kMaxAgentFrameBytes);
}

void Uplink::on_frame(std::string_view frame) {
  auto received = protocol::decode_down(frame);
  if (!received.message && !received.is_unsupported())
    return on_failed("it sent a message that this release cannot read");
  if (received.is_unsupported()) mention("this agent " + describe(unsupported(received)));
  for (const protocol::FromAgent& answer : decline(received)) link_->send(encode_up(answer));

  protocol::ToAgent* message = received.message ? &*received.message : nullptr;
  if (const auto* ping = std::get_if<protocol::Ping>(message)) {
    lost_after_ = std::clamp<Duration>(ping->lost_after, 1s, 24h);
  } else if (const auto* rejected = std::get_if<protocol::Rejected>(message)) {
    return on_failed("it turns this agent away: " + printable(rejected->why));
  } else if (const auto* welcome = std::get_if<protocol::Welcome>(message)) {
    capabilities_ = welcome->capabilities;
    if (std::exchange(pause_, 0ms) != 0ms)
      os::log("connected to the controller on " + controller());
    last_complaints_.clear();
  } else if (const auto* answer = std::get_if<protocol::Unsupported>(message)) {
    mention("the controller " + describe(*answer));
  }
  expect_message_within(lost_after_);
  if (message != nullptr) handlers_.on_message(std::move(*message));
}

void Uplink::mention(const std::string& difference) {
  constexpr std::size_t kMostMentioned = 64;
  if (mentioned_.size() < kMostMentioned && mentioned_.insert(difference).second)
    os::log(difference);
}

std::string Uplink::explain_close() const {
  if (capabilities_) return "it hung up";
  if (is_open_) return "it hung up at our greeting, as one of Muster 0.1 does; upgrade it first";
  return "the handshake failed; does the controller have this key, and has it been reloaded since?";
}

void Uplink::send(const protocol::FromAgent& message) {
  if (!is_open_) return;
  if (capabilities_ && !protocol::has_capability(*capabilities_, kind_of(message)))
    return mention(fmt::format("the controller does not support '{}', and so is not sent it",
                               kind_of(message)));
  link_->send(protocol::encode_up(message));
}

void Uplink::expect_message_within(Duration limit) {
  timer_ = loop_.after(limit, [this] { on_failed("it does not answer"); });
}

void Uplink::on_failed(const std::string& why) {
  if (std::exchange(last_complaints_[controller()], why) != why) {
    os::log(fmt::format("no connection to the controller on {}: {}", controller(), why));
  }
  connecting_.cancel();
  socket_.close();
  link_.reset();
  capabilities_.reset();
  if (std::exchange(is_open_, false)) {
    untried_.clear();
    handlers_.on_close();
  }
  if (untried_.empty()) ++turn_;
  // Jittered, so that a controller's return does not bring every agent at once.
  pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  const Duration delay(std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random_));
  timer_ = loop_.after(untried_.empty() ? delay : 0ms, [this] { dial(); });
}

}  // namespace muster::agent
