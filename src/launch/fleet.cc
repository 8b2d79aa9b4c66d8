#include "launch/fleet.h"

#include <fmt/core.h>

#include "base/overloaded.h"
#include "os/self.h"

namespace muster::launch {
namespace {

constexpr Duration kTick = 100ms;

/// A longer gap between two ticks is time that we spent stopped, which the hosts must not pay for.
constexpr Duration kLongestTick = 2s;

constexpr Duration kPartingLimit = 2s;

std::string describe_loss(wire::Lost::How how, Duration lost_after) {
  if (how == wire::Lost::How::kUnreachable) {
    return fmt::format("it has been silent for {}", format_duration(lost_after));
  }
  if (how == wire::Lost::How::kStalled) {
    return fmt::format("its kernel answers, but its shepherd has not run for {}",
                       format_duration(wire::Liveness::kStallFactor * lost_after));
  }
  return "its shepherd died, or its connection was broken";
}

}  // namespace

Fleet::Fleet(os::EventLoop& loop, os::Children& children, const Plan& plan, const wire::Job& job,
             Handlers handlers)
    : loop_(loop),
      plan_(plan),
      handlers_(std::move(handlers)),
      roll_call_(plan.roll_call),
      tls_(os::random_bytes(wire::kKeyBytes)),
      branches_(loop, tls_, std::nullopt, job,
                [this](ShepherdId from, const wire::Packet& packet) { on_packet(from, packet); }),
      calls_(children, *plan.bootstrap, [this](CallId call, auto failure, const Strings& culprits) {
        on_call_ended(call, std::move(failure), culprits);
      }) {
  advance_soon();
}

void Fleet::send(std::span<const HostId> hosts, const wire::Message& message) {
  std::vector<ShepherdId> shepherds;
  for (const HostId host : hosts) {
    if (const auto shepherd = roll_call_.shepherd_of(host)) shepherds.push_back(*shepherd);
  }
  branches_.send(shepherds, wire::pack(message));
}

void Fleet::summon(HostId host) {
  roll_call_.summon(host);
  advance_soon();
}

void Fleet::disband(std::function<void()> on_gone) {
  on_gone_ = std::move(on_gone);
  roll_call_.disband();
  advance_soon();
  branches_.stop_listening();
  parting_ = loop_.after(calls_.all_ended() ? 0ms : kPartingLimit, on_gone_);
}

void Fleet::on_packet(ShepherdId from, const wire::Packet& packet) {
  auto message = wire::unpack(packet);
  if (!message) return;
  const auto host = roll_call_.host_of(from);
  std::visit(Overloaded{
                 [&](const wire::Joined& joined) {
                   roll_call_.on_joined(from, joined.connection, joined.parent);
                   advance_soon();
                 },
                 [&](const wire::Checked& checked) {
                   addresses_[from] = checked.addresses;
                   roll_call_.on_checked(from, checked.problem, checked.room,
                                         !checked.addresses.empty());
                   advance_soon();
                 },
                 [&](const wire::Lost& lost) {
                   if (host) losses_[*host] = lost.how;
                   roll_call_.on_lost(from, lost.connection);
                   advance_soon();
                 },
                 [&](const auto&) {
                   if (host) handlers_.on_message(*host, std::move(*message));
                 },
             },
             *message);
}

void Fleet::on_call_ended(CallId call, std::optional<CallFailure> failure,
                          const Strings& culprits) {
  if (on_gone_ && calls_.all_ended()) parting_ = loop_.after(0ms, on_gone_);
  for (std::size_t i = 0; failure && !culprits.empty() && i < plan_.hosts.size(); ++i) {
    if (std::ranges::count(culprits, plan_.hosts[i].name) != 0) {
      failure->culprits.push_back(id_at<HostId>(i));
    }
  }
  if (failure) roll_call_.on_call_ended(call, *failure);
  advance_soon();
}

/// Advancing looks at every host, so it is done once for all the events that arrive together.
void Fleet::advance_soon() {
  if (!soon_) soon_ = loop_.after(0ms, [this] { advance(); });
}

void Fleet::advance() {
  const auto now = std::chrono::steady_clock::now();
  elapsed_ += std::min<decltype(elapsed_)>(now - std::exchange(last_advance_, now), kLongestTick);
  for (const auto& effect : roll_call_.advance(std::chrono::floor<Duration>(elapsed_)))
    perform(effect);
  if (roll_call_.is_waiting()) tick_ = loop_.after(kTick, [this] { advance(); });
}

void Fleet::perform(const RollCall::Effect& effect) {
  std::visit(
      Overloaded{
          [this](const RollCall::Call& call) {
            const auto started = start(call);
            if (started) return;
            constexpr int kTries = 3;  // We may be short of processes or files only for the moment.
            roll_call_.on_call_ended(
                call.id, {{.text = started.error().text(),
                           .advice = "mend that here, or name another remote shell with --rsh"},
                          kTries});
          },
          [this](const RollCall::HangUp& hang_up) { calls_.hang_up(hang_up.call); },
          [this](const RollCall::Move& move) {
            branches_.send({&move.shepherd, 1}, wire::pack(wire::Move{addresses_[move.parent]}));
          },
          [this](const RollCall::Dismiss& dismiss) {
            branches_.send(dismiss.shepherds, wire::pack(wire::Dismiss{}));
          },
          [this](const RollCall::Confirm& confirm) {
            branches_.send(confirm.shepherds, wire::pack(wire::Confirm{}));
          },
          [this](const RollCall::Complete& done) {
            handlers_.on_complete(done.hosts, describe(done.passed_over));
          },
          [this](const RollCall::Failed& failed) { handlers_.on_failed(describe(failed.absent)); },
          [this](const RollCall::Summoned& call) { handlers_.on_summoned(call.host, call.came); },
          [this](const RollCall::HostLost& lost) {
            handlers_.on_lost(lost, describe_loss(losses_[lost.host], plan_.lost_after));
          },
      },
      effect);
}

Result<void> Fleet::start(const RollCall::Call& call) {
  wire::Ticket ticket{.key = tls_.key()};
  request::Hosts hosts;
  for (const auto& [host, shepherd] : call.seats) {
    ticket.seats.push_back({plan_.name_of(host), shepherd});
    hosts.push_back(plan_.hosts[number(host)]);
  }
  if (call.seats.front().host == plan_.roll_call.local) {
    return calls_.start_here(call.id, ticket).map([this](os::Fd link) {
      branches_.adopt(std::move(link));
    });
  }
  return branches_.listen().and_then([&](const os::Addresses& ours) {
    ticket.leader = ours;
    if (call.parent) ticket.parent = addresses_[*call.parent];
    return calls_.start(call.id, hosts, ticket);
  });
}

Fleet::AbsentHosts Fleet::describe(std::span<const HostId> hosts) const {
  AbsentHosts absent;
  for (const HostId host : hosts)
    absent.push_back({plan_.name_of(host), roll_call_.problem_of(host)});
  return absent;
}

}  // namespace muster::launch
