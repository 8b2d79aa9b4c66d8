#include "launch/pool/host_pool.h"

#include <fmt/core.h>

#include "base/overloaded.h"
#include "os/self.h"

namespace muster::launch {
namespace {

constexpr Duration kTick = 100ms;
constexpr Duration kShutdownLimit = 2s;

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

Duration restart_margin(Duration lost_after) {
  return 3 * wire::Liveness::tick_for(lost_after) + 1s;
}

HostPool::HostPool(os::EventLoop& loop, os::Children& children, const Plan& plan,
                   const wire::Job& job, Handlers handlers)
    : loop_(loop),
      plan_(plan),
      lost_after_(job.lost_after),
      is_tree_(job.may_relay),
      handlers_(std::move(handlers)),
      roll_call_(plan.roll_call),
      tls_(os::random_bytes(wire::kKeyBytes)),
      downlinks_(loop, tls_, std::nullopt, job,
                 [this](ShepherdId from, const wire::Packet& packet) { on_packet(from, packet); }),
      host_count_(plan.hosts.size()) {
  if (plan.hosts.empty()) return;
  if (job.for_torch) torch_hosts_.emplace(plan);
  calls_.emplace(children, *plan.bootstrap, plan.grouping(),
                 [this](CallId call, auto failure, const Strings& culprits) {
                   on_call_ended(call, std::move(failure), culprits);
                 });
  advance_soon();
}

std::optional<ShepherdId> HostPool::shepherd_of(HostId host) const {
  if (number(host) < plan_.hosts.size()) return roll_call_.shepherd_of(host);
  const auto found = group_shepherds_.find(host);
  return found == group_shepherds_.end() ? std::nullopt : std::optional(found->second);
}

void HostPool::send(std::span<const HostId> hosts, const wire::Message& message) {
  const wire::Packet packet = wire::pack(message);
  std::vector<ShepherdId> shepherds;
  for (const HostId host : hosts) {
    const auto shepherd = shepherd_of(host);
    if (shepherd && (!is_tree_ || backlogs_[*shepherd].add(packet))) shepherds.push_back(*shepherd);
  }
  downlinks_.send(shepherds, packet);
}

void HostPool::request_host(HostId host) {
  roll_call_.request_host(host);
  advance_soon();
}

void HostPool::retry_host(HostId host) {
  roll_call_.allow_retry(host);
  request_host(host);
}

Result<wire::Ticket> HostPool::ticket_for(GroupId group) {
  return listen().map([&](const os::Addresses& ours) {
    return wire::Ticket{
        .key = tls_.key(), .leader = ours, .callees = {{"", first_shepherd_of(group)}}};
  });
}

void HostPool::dismiss(HostId host) {
  const auto entry = group_shepherds_.extract(host);
  if (!entry) return;
  group_hosts_.erase(entry.mapped());
  send_dismissal({&entry.mapped(), 1});
}

void HostPool::send_dismissal(std::span<const ShepherdId> shepherds) {
  downlinks_.send(shepherds, wire::pack(wire::Dismiss{}));
}

void HostPool::shut_down(std::function<void()> on_gone) {
  on_gone_ = std::move(on_gone);
  downlinks_.stop_listening();
  for (const auto& [shepherd, host] : group_hosts_) send_dismissal({&shepherd, 1});
  if (calls_) {
    roll_call_.shut_down();
    advance_soon();
  }
  shutdown_timer_ = loop_.after(calls_ && !calls_->all_ended() ? kShutdownLimit : 0ms, on_gone_);
}

void HostPool::on_packet(ShepherdId from, const wire::Packet& packet) {
  auto message = wire::unpack(packet);
  if (!message) {
    // It may be of a later release, whose shepherd counts it among those that it has sent.
    if (roll_call_.host_of(from)) acknowledge(from, packet);
    return;
  }
  if (const auto group = group_of(from)) {
    on_group_host_message(from, *group, std::move(*message));
  } else if (calls_) {
    on_called_host_message(from, packet, std::move(*message));
  }
}

void HostPool::acknowledge(ShepherdId from, const wire::Packet& packet) {
  if (const auto due = is_tree_ ? backlogs_[from].on_arrived(packet) : std::nullopt)
    send_to(from, wire::pack(*due));
}

void HostPool::on_group_host_message(ShepherdId from, GroupId group, wire::Message message) {
  const auto known = group_hosts_.find(from);
  const auto* checked = std::get_if<wire::Checked>(&message);
  if (known == group_hosts_.end()) {
    if (checked == nullptr) return;
    if (on_gone_) return send_dismissal({&from, 1});
    const auto host = id_at<HostId>(host_count_++);
    group_hosts_[from] = host;
    group_shepherds_[host] = from;
    return handlers_.on_arrived(host, group, checked->problem);
  }
  const HostId host = known->second;
  if (const auto* lost = std::get_if<wire::Lost>(&message)) {
    group_hosts_.erase(known);
    group_shepherds_.erase(host);
    handlers_.on_lost(host, describe_loss(lost->how, lost_after_));
  } else if (checked == nullptr) {
    handlers_.on_message(host, std::move(message));
  }
}

void HostPool::on_called_host_message(ShepherdId from, const wire::Packet& packet,
                                      wire::Message message) {
  const auto host = roll_call_.host_of(from);
  std::visit(Overloaded{
                 [&](const wire::Joined& joined) {
                   if (backlogs_.contains(from)) backlogs_.at(from).on_broken();
                   roll_call_.on_joined(from, joined.connection, joined.parent);
                   advance_soon();
                 },
                 [&](const wire::Checked& checked) { on_checked(from, checked); },
                 [&](const wire::Lost& lost) {
                   if (host) losses_[*host] = lost.how;
                   roll_call_.on_lost(from, lost.connection,
                                      lost.how == wire::Lost::How::kUnreachable);
                   advance_soon();
                 },
                 [&](const wire::EndOfCall& end) {
                   roll_call_.on_parents_call_ended(CallId{end.call});
                   advance_soon();
                 },
                 [&](const wire::Received& received) {
                   for (const wire::Packet& again : backlogs_[from].on(received))
                     send_to(from, again);
                 },
                 [&](const auto&) {
                   if (!host) return;
                   acknowledge(from, packet);
                   handlers_.on_message(*host, std::move(message));
                 },
             },
             message);
}

void HostPool::on_checked(ShepherdId from, const wire::Checked& checked) {
  const auto host = roll_call_.host_of(from);
  const bool has_offer = torch_hosts_ && host && !checked.problem;
  addresses_[from] = checked.addresses;
  roll_call_.on_checked(from, checked.problem,
                        has_offer ? torch_hosts_->capacity_of(*host, checked) : checked.capacity,
                        !checked.addresses.empty());
  advance_soon();
  if (!has_offer) return;
  for (const HostId lacking : torch_hosts_->on_offer(*host, checked.torch)) {
    roll_call_.reject(lacking,
                      {verdict::Cause::kGpu, "it shows no GPU, though other hosts do", "",
                       "check its driver, or give the ranks for each host with --per-host"});
  }
}

void HostPool::on_call_ended(CallId call, std::optional<CallFailure> failure,
                             const Strings& culprits) {
  if (on_gone_ && calls_->all_ended()) shutdown_timer_ = loop_.after(0ms, on_gone_);
  for (std::size_t i = 0; failure && !culprits.empty() && i < plan_.hosts.size(); ++i) {
    if (std::ranges::count(culprits, plan_.hosts[i].name) != 0) {
      failure->culprits.push_back(id_at<HostId>(i));
    }
  }
  if (failure) roll_call_.on_call_ended(call, *failure);
  advance_soon();
}

/// Advancing looks at every host, so it is done once for all the events that arrive together.
void HostPool::advance_soon() {
  if (!soon_) soon_ = loop_.after(0ms, [this] { advance(); });
}

void HostPool::advance() {
  for (const auto& effect : roll_call_.advance(clock_.now())) perform(effect);
  if (roll_call_.is_waiting()) tick_ = loop_.after(kTick, [this] { advance(); });
}

void HostPool::perform(const RollCall::Effect& effect) {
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
          [this](const RollCall::HangUp& hang_up) {
            if (!hang_up.caller) return calls_->hang_up(hang_up.call);
            send_to(*hang_up.caller, wire::pack(wire::EndOfCall{number(hang_up.call)}));
          },
          [this](const RollCall::Move& move) {
            send_to(move.shepherd, wire::pack(wire::Move{addresses_[move.parent]}));
          },
          [this](const RollCall::Dismiss& dismiss) { send_dismissal(dismiss.shepherds); },
          [this](const RollCall::Confirm& confirm) {
            downlinks_.send(confirm.shepherds, wire::pack(wire::Confirm{}));
          },
          [this](const RollCall::Complete& done) {
            handlers_.on_complete(done.hosts, describe(done.passed_over));
          },
          [this](const RollCall::Failed& failed) { handlers_.on_failed(describe(failed.absent)); },
          [this](const RollCall::RequestAnswered& call) {
            handlers_.on_request_answered(call.host, call.has_joined);
          },
          [this](const RollCall::HostLost& lost) {
            const auto how = losses_.extract(lost.host);
            handlers_.on_lost(lost.host, how ? describe_loss(how.mapped(), lost_after_)
                                             : "it lost its way to the leader, and found no other");
          },
          [this](const RollCall::Rejoined& rejoined) {
            wire::Backlog& backlog = backlogs_[rejoined.shepherd];
            backlog.on_broken();
            send_to(rejoined.shepherd, wire::pack(backlog.resumption()));
          },
      },
      effect);
}

Result<void> HostPool::start(const RollCall::Call& call) {
  wire::Ticket ticket{.key = tls_.key()};
  model::Hosts hosts;
  for (const auto& [host, shepherd] : call.callees) {
    auto& callee = ticket.callees.emplace_back(wire::Ticket::Callee{plan_.name_of(host), shepherd});
    if (plan_.shares.contains(callee.host)) callee.share = plan_.shares.at(callee.host);
    hosts.push_back(plan_.hosts[number(host)]);
  }
  if (call.callees.front().host == plan_.roll_call.local) {
    return calls_->start_here(call.id, ticket).map([this](os::Fd link) {
      downlinks_.adopt(std::move(link));
    });
  }
  return listen().and_then([&](const os::Addresses& ours) -> Result<void> {
    ticket.leader = ours;
    if (call.parent) ticket.parent = addresses_[*call.parent];
    if (!call.is_by_parent || !call.parent) return calls_->start(call.id, hosts, ticket);
    send_to(*call.parent, wire::pack(calls_->for_parent(call.id, hosts, ticket)));
    return {};
  });
}

HostPool::AbsentHosts HostPool::describe(std::span<const HostId> hosts) const {
  AbsentHosts absent;
  for (const HostId host : hosts)
    absent.push_back({plan_.name_of(host), roll_call_.problem_of(host)});
  return absent;
}

}  // namespace muster::launch
