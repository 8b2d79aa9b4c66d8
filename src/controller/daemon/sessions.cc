// The controller's side of its clients' calls: who is calling, and what must wait for an answer.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/overloaded.h"
#include "controller/daemon/controller.h"
#include "os/self.h"

namespace muster::controller {
namespace {

using client::refusal;
using client::Reply;

template <class Value>
Reply as_reply(Result<Value> result) {
  return result ? Reply(std::move(*result)) : refusal(std::move(result.error()));
}

bool only_lists(const client::Call& call) {
  using Verb = client::ManagePass::Verb;
  // These go by the secret that they bear, and not by who calls.
  if (const auto* manage = std::get_if<client::ManagePass>(&call))
    return manage->verb == Verb::kRedeem || manage->verb == Verb::kShow ||
           manage->verb == Verb::kRevoke;
  return std::holds_alternative<client::ListJobs>(call) ||
         std::holds_alternative<client::ListNodes>(call) ||
         std::holds_alternative<client::ListEvents>(call) ||
         std::holds_alternative<client::ListBookings>(call) ||
         std::holds_alternative<client::ReportUsage>(call) ||
         std::holds_alternative<client::ShowPlan>(call) ||
         std::holds_alternative<client::ShowHealth>(call) ||
         std::holds_alternative<client::SurveyJobs>(call) ||
         std::holds_alternative<client::Wait>(call) ||
         std::holds_alternative<client::Describe>(call) ||
         std::holds_alternative<client::Explain>(call);
}

bool depends_on_groups(const client::Call& call) {
  if (const auto* act = std::get_if<client::Act>(&call))
    return act->verb == client::Act::Verb::kRequeue;
  return std::holds_alternative<client::Change>(call) ||
         std::holds_alternative<client::Submit>(call) ||
         std::holds_alternative<client::Book>(call) ||
         std::holds_alternative<client::ListBookings>(call);
}

}  // namespace

Result<Caller> Controller::identify(const Session& session, store::UserId user,
                                    const client::Call& call) const {
  const bool is_owner = number(user) == geteuid();
  if (location_.is_personal() && !is_owner)
    return not_allowed("this is another user's personal cluster");
  if (!is_owner && number(user) != 0) return Caller{user};
  if (session.host.empty() || session.host == location_.host ||
      std::ranges::count(config().admin_hosts, session.host) != 0) {
    return Caller{user, /*is_admin=*/true};
  }
  // Or one node's key would be worth all of them, for root's jobs can read the others.
  if (only_lists(call) || cluster_->runs_job_of(session.host, user)) return Caller{user};
  return not_allowed(fmt::format("an administrator's account may only look from {}", session.host),
                     "use the controller's host, or add this one to admin_hosts");
}

void Controller::on_call(const Session& session, store::UserId user, std::string_view frame) {
  idle_for_ = 0ms;
  auto call = client::decode_call(frame);
  std::optional<std::string> pass;
  if (auto* wrapped = call ? std::get_if<client::WithPass>(&*call) : nullptr) {
    pass = std::move(wrapped->secret);
    call = client::decode_call(wrapped->call);
  }
  if (!call) {
    return reply(session, refusal({.cause = "the controller cannot read this request",
                                   .remedy = "use the same release of Muster as it does"}));
  }
  const auto caller =
      pass ? web_desk_->passes().admit(*pass, *call, os::now()) : identify(session, user, *call);
  const auto result = caller ? answer(session, *caller, std::move(*call)) : refusal(caller.error());
  if (result) reply(session, *result);
}

std::optional<Reply> Controller::answer(const Session& session, const Caller& caller,
                                        client::Call call) {
  using Answer = std::optional<Reply>;
  if (depends_on_groups(call) && !location_.is_personal() && directory_.refresh(caller.user)) {
    awaiting_look_up_[session] = {caller, std::move(call)};
    return std::nullopt;
  }
  return std::visit(
      Overloaded{
          [&](client::Submit& submit) -> Answer {
            const auto room = store_->check_room();
            if (!room && !cluster_->books().submission_with(caller.user, submit.token))
              return refusal(room.error());
            return as_reply(cluster_->on(caller, std::move(submit), os::now()));
          },
          [&](client::Wait& wait) { return begin_wait(session, wait); },
          [&](client::RunStep& step) { return begin_step(session, caller, std::move(step)); },
          [&](client::ReadOutput& read) { return begin_read(session, caller, read); },
          [&](client::ManagePass& manage) -> Answer {
            const Caller vouched{caller.user, caller.is_admin, web_desk_->voucher_of(session.host)};
            return as_reply(web_desk_->on(vouched, manage));
          },
          [&](client::WithPass&) -> Answer { return refusal({.cause = "one pass is enough"}); },
          [&](client::Reload&) -> Answer {
            if (!caller.is_admin) return refusal(only_for_admins("reload the cluster").value());
            return as_reply(reload().map([] { return client::Done{}; }));
          },
          [&](client::ShutDown&) -> Answer {
            if (!caller.is_admin) return refusal(only_for_admins("stop the controller").value());
            is_stopping_ = true;
            return client::Done{cluster_->books().count()};
          },
          [&](auto& other) -> Answer { return as_reply(cluster_->on(caller, other, os::now())); },
      },
      call);
}

void Controller::on_looked_up(UserId user, const std::optional<schedule::Person>& person) {
  if (person) cluster_->on_person(*person, os::now());
  for (auto& [session, waiting] : std::exchange(awaiting_look_up_, {})) {
    if (waiting.first.user != user) {
      awaiting_look_up_[session] = std::move(waiting);
    } else if (const auto result = answer(session, waiting.first, std::move(waiting.second))) {
      reply(session, *result);
    }
  }
  flush_soon();
}

std::optional<Reply> Controller::begin_wait(const Session& session, const client::Wait& call) {
  const auto ranges = cluster_->books().resolve_all(call.jobs);
  if (!ranges) return refusal(ranges.error());
  std::vector<JobId> ids;
  for (const IdRange& range : *ranges) {
    if (!cluster_->books().is_over(range.own)) ids.push_back(range.own);
  }
  if (ids.empty()) return client::Done{};
  waiters_[session] = std::move(ids);
  return std::nullopt;
}

std::optional<Reply> Controller::begin_step(const Session& session, const Caller& caller,
                                            client::RunStep call) {
  const auto run = cluster_->admit_step(caller, call);
  if (!run) return refusal(run.error());
  flush();  // The job's Start may not have gone yet.
  call.token = fmt::format("{}.{}", number(run->job), call.token);
  if (!links_.send(call.node, StartStep{*run, call})) {
    return refusal({.cause = call.node + " is not connected"}, /*is_passing=*/true);
  }
  steps_[session] = {caller,
                     {call.token, call.job, run->attempt, call.node, {call.arguments.front()}}};
  return std::nullopt;
}

std::optional<Reply> Controller::begin_read(const Session& session, const Caller& caller,
                                            const client::ReadOutput& call) {
  const auto on_read = [this, session, serial = ++last_read_](const Reply& read) {
    // By now the session's number may be another client's.
    const auto entry = reads_.find(session);
    if (entry == reads_.end() || entry->second != serial) return;
    reads_.erase(entry);
    reply(session, read);
  };
  if (const auto begun = web_desk_->read(caller, call, cluster_->books(), on_read); !begun)
    return refusal(begun.error());
  reads_[session] = last_read_;
  return std::nullopt;
}

void Controller::answer_waiters() {
  std::erase_if(waiters_, [&](auto& entry) {
    auto& ids = waiters_.at(entry.first);
    while (!ids.empty() && cluster_->books().is_over(ids.back())) ids.pop_back();
    if (ids.empty()) reply(entry.first, client::Done{});
    return ids.empty();
  });
}

void Controller::reply(const Session& session, const Reply& reply) {
  replies_.emplace_back(session, encode_reply(reply));
  flush_soon();
}

void Controller::deliver(const Session& session, std::string frame) {
  if (session.host.empty()) return door_->reply(session.channel, frame);
  links_.send(session.host, Relay{.channel = session.channel, .frame = std::move(frame)});
}

void Controller::forget(const Session& session) {
  waiters_.erase(session);
  awaiting_look_up_.erase(session);
  steps_.erase(session);
  reads_.erase(session);
}

}  // namespace muster::controller
