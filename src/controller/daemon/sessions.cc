// The controller's side of its clients' calls: taking them in, and those that must wait for I/O.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "controller/daemon/controller.h"
#include "os/log.h"
#include "os/self.h"

namespace muster::controller {
namespace {

using protocol::refusal;

/// Why a frame is not a call that can be answered.
std::optional<protocol::Reply> objection_to(const protocol::Received<protocol::Call>& received) {
  if (received.fault == protocol::FrameFault::kNone) return std::nullopt;
  if (received.is_unsupported()) return unsupported(received);
  return refusal({.cause = "the controller cannot read this request",
                  .remedy = "use the same release of Muster as it does"});
}

}  // namespace

void Controller::on_call(const Session& session, UserId user, std::string_view frame) {
  idle_for_ = 0ms;
  auto received = protocol::decode_call(frame);
  if (received.fault == protocol::FrameFault::kOldRelease &&
      !std::exchange(has_met_old_client_, true))
    os::log("a command of Muster 0.1 has called, and cannot be answered; upgrade it");
  if (const auto objection = objection_to(received)) return reply(session, *objection);

  std::optional<std::string> token;
  if (auto* wrapped = std::get_if<protocol::WithToken>(&*received.message)) {
    token = std::move(wrapped->secret);
    received = protocol::decode_call(wrapped->call);
    if (const auto objection = objection_to(received)) return reply(session, *objection);
  }
  protocol::Call& call = *received.message;
  const bool is_admin_host = session.host.empty() || session.host == location_.host ||
                             (partner_ && config().is_controller_host(session.host)) ||
                             std::ranges::count(config().admin_hosts, session.host) != 0;
  const Peer peer{user, session.host, is_admin_host, location_.is_personal(), UserId{geteuid()}};
  auto caller = token ? web_auth_->tokens().admit(*token, call, os::now())
                      : identify(peer, call, cluster_->state());
  if (!caller) return reply(session, refusal(caller.error()));
  caller->issuer = web_auth_->issuer_of(session.host);
  answer(session, *caller, std::move(call));
}

void Controller::answer(const Session& session, const Caller& caller, protocol::Call call) {
  if (const auto allowed = authorise(caller, call, cluster_->state()); !allowed)
    return reply(session, refusal(allowed.error()));
  if (rules_of(call).needs_groups && !location_.is_personal() && directory_.refresh(caller.user)) {
    awaiting_look_up_[session] = {caller, std::move(call)};
    return;
  }
  if (config().submit_filter.empty() || !FilteredCall::is_needed(caller, call, cluster_->state()))
    return perform(session, caller, std::move(call));
  auto filtered = FilteredCall::begin(caller, std::move(call), cluster_->state());
  if (!filtered) return reply(session, refusal(filtered.error()));
  filter(session, caller, std::move(*filtered));
}

void Controller::perform(const Session& session, const Caller& caller, protocol::Call call,
                         const Strings& filter_messages) {
  const auto perform_one = [&]<class Call>(Call& one) {
    const auto began = std::chrono::steady_clock::now();
    Answer<Call> answer;
    if constexpr (requires { serve(session, caller, one); }) {
      answer = serve(session, caller, one);
    } else if constexpr (requires { web_auth_->on(caller, one); }) {
      answer = web_auth_->on(caller, one);
    } else {
      answer = cluster_->on(caller, std::move(one), os::now());
    }
    if constexpr (std::is_same_v<Call, protocol::Submit> ||
                  std::is_same_v<Call, protocol::TestSubmit>) {
      if (answer && *answer)
        std::ranges::copy(filter_messages, std::back_inserter((*answer)->warnings));
    }
    if (answer)
      reply(session, *answer ? protocol::Reply(std::move(**answer)) : refusal(answer->error()));
    statistics_.on_call(Call::kKind, caller.user, began);
  };
  std::visit(perform_one, call);
}

void Controller::on_looked_up(UserId user, const std::optional<schedule::UserInfo>& info) {
  if (info) cluster_->on_user_info(*info, os::now());
  for (auto& [session, waiting] : std::exchange(awaiting_look_up_, {})) {
    if (waiting.first.user == user) {
      answer(session, waiting.first, std::move(waiting.second));
    } else {
      awaiting_look_up_[session] = std::move(waiting);
    }
  }
  flush_soon();
}

auto Controller::serve(const Session& session, const Caller& caller, protocol::Submit& call)
    -> Answer<protocol::Submit> {
  const auto space = check_disk_space();
  if (!space && !cluster_->state().submission_with(caller.user, call.token).value_or(std::nullopt))
    return fail(space.error());
  auto submitted = cluster_->on(caller, std::move(call), os::now());
  if (submitted || !cluster_->is_recovering()) return submitted;
  reply(session, refusal(submitted.error(), /*is_temporary=*/true));
  return std::nullopt;
}

auto Controller::serve(const Session& session, const Caller&, protocol::Wait& call)
    -> Answer<protocol::Wait> {
  const auto ranges = cluster_->state().resolve_all(call.jobs);
  if (!ranges) return fail(ranges.error());
  std::vector<JobId> ids;
  for (const IdRange& range : *ranges) {
    if (!cluster_->state().is_over(range.own)) ids.push_back(range.own);
  }
  if (ids.empty()) return protocol::Done{};
  waiters_[session] = std::move(ids);
  return std::nullopt;
}

auto Controller::serve(const Session& session, const Caller&, protocol::RunCommand& call)
    -> Answer<protocol::RunCommand> {
  const auto id = cluster_->admit_command(call);
  if (!id) return fail(id.error());
  flush();  // The job's StartAttempt may not have gone yet.
  call.token = fmt::format("{}.{}", number(id->job), call.token);
  if (links_.send(call.node, protocol::StartCommand{*id, call})) {
    commands_[session] = {call.token, call.job, id->attempt, call.node, {call.arguments.front()}};
  } else {
    reply(session, refusal({.cause = call.node + " is not connected"}, /*is_temporary=*/true));
  }
  return std::nullopt;
}

auto Controller::serve(const Session& session, const Caller&, protocol::ProbeJob& call)
    -> Answer<protocol::ProbeJob> {
  auto command = cluster_->admit_probe(call);
  if (!command) return fail(command.error());
  const protocol::AttemptId id{command->job.id, *command->attempt};
  command->token = os::random_hex(32);
  flush();  // The job's StartAttempt may not have gone yet.
  if (!links_.send(command->node, protocol::StartProbe{id, command->token, {call.aim}}))
    return fail({.cause = command->node + " is not connected"});
  commands_[session] = std::move(*command);
  return std::nullopt;
}

auto Controller::serve(const Session& session, const Caller& caller, protocol::ReadOutput& call)
    -> Answer<protocol::ReadOutput> {
  const auto on_read = [this, session, serial = ++last_read_](const protocol::Reply& read) {
    // By now the session's number may be another client's.
    const auto entry = reads_.find(session);
    if (entry == reads_.end() || entry->second != serial) return;
    reads_.erase(entry);
    reply(session, read);
  };
  if (const auto begun = output_readers_.start(caller, call, cluster_->state(), on_read); !begun)
    return fail(begun.error());
  reads_[session] = last_read_;
  return std::nullopt;
}

auto Controller::serve(const Session&, const Caller&, protocol::WithToken&)
    -> Answer<protocol::WithToken> {
  return fail({.cause = "one token is enough"});
}

auto Controller::serve(const Session&, const Caller&, protocol::ReadBackup& call)
    -> Answer<protocol::ReadBackup> {
  return store_->read_backup(call.backup, call.offset).map([](store::Store::Piece piece) {
    return protocol::BackupPiece{piece.size, std::move(piece.bytes)};
  });
}

auto Controller::serve(const Session&, const Caller&, protocol::Reload&)
    -> Answer<protocol::Reload> {
  return reload().map([] { return protocol::Done{}; });
}

auto Controller::serve(const Session&, const Caller&, protocol::ShutDown&)
    -> Answer<protocol::ShutDown> {
  is_stopping_ = true;
  return protocol::Done{cluster_->state().count()};
}

auto Controller::serve(const Session&, const Caller&, protocol::ShowStatistics&)
    -> Answer<protocol::ShowStatistics> {
  return statistics_.report(os::now());
}

auto Controller::serve(const Session&, const Caller&, protocol::ResetStatistics&)
    -> Answer<protocol::ResetStatistics> {
  statistics_ = StatisticsCounter(os::now());
  return protocol::Done{};
}

void Controller::answer_waiters() {
  std::erase_if(waiters_, [&](auto& entry) {
    auto& ids = waiters_.at(entry.first);
    while (!ids.empty() && cluster_->state().is_over(ids.back())) ids.pop_back();
    if (ids.empty()) reply(entry.first, protocol::Done{});
    return ids.empty();
  });
}

void Controller::reply(const Session& session, const protocol::Reply& reply) {
  std::string frame = encode_reply(reply);
  // A larger frame would end the agent's link, and with it every call from that host.
  if (!session.host.empty() && frame.size() > protocol::kMaxAgentFrameBytes - kKiB) {
    frame = encode_reply(refusal({.cause = "the answer is too large for this host's agent to relay",
                                  .remedy = "ask on " + location_.host}));
  }
  replies_.push_back(
      {session, std::move(frame), std::holds_alternative<protocol::Submitted>(reply)});
  flush_soon();
}

void Controller::deliver(const Session& session, std::string frame) {
  if (session.host.empty()) return listener_->reply(session.channel, frame);
  links_.send(session.host, protocol::Relay{.channel = session.channel, .frame = std::move(frame)});
}

void Controller::forget(const Session& session) {
  waiters_.erase(session);
  awaiting_look_up_.erase(session);
  commands_.erase(session);
  reads_.erase(session);
  filtering_.erase(session);
}

}  // namespace muster::controller
