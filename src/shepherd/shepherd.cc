#include "shepherd/shepherd.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/overloaded.h"
#include "shepherd/torch.h"
#include "wire/codec.h"

namespace muster::shepherd {
namespace {

constexpr Duration kTimeToFindLeader = 10s;
constexpr Duration kCheckLimit = 10min;  // The roll call's own timeout is shorter.

}  // namespace

Shepherd::Shepherd(const wire::Ticket& ticket, const wire::Ticket::Callee& callee)
    : self_(callee.shepherd),
      given_slots_(callee.slots),
      share_(callee.share),
      children_(loop_),
      // A batch system signals every process of a job, so the ranks get these without our help.
      signals_(loop_, {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT},
               [this](int signal) { on_signal(signal); }),
      tls_(ticket.key),
      context_{loop_, children_, job_, callee.host,
               [this](const wire::Message& message) { tell_leader(message); }},
      uplink_(loop_, tls_, ticket, self_,
              {.on_envelope = [this](const wire::Envelope& envelope) { on_envelope(envelope); },
               .on_lost = [this] { on_parent_lost(); },
               .on_gave_up =
                   [this](const Error& error) {
                     result_ = fail(error);
                     leave();
                   }}),
      child_calls_(loop_, [this](wire::EndOfCall end) { uplink_.send(self_, wire::pack(end)); }) {}

Result<void> Shepherd::run() {
  loop_.run();
  return result_;
}

void Shepherd::on_envelope(const wire::Envelope& envelope) {
  if (downlinks_) downlinks_->send(envelope.shepherds, envelope.packet);
  if (std::ranges::count(envelope.shepherds, self_) == 0) return;
  const auto message = wire::unpack(envelope.packet);
  if (!message)
    return wire::is_of_later_release(envelope.packet) ? pass_over(envelope.packet) : leave();

  std::visit(
      Overloaded{
          [&](const wire::Job& job) { on_job(job, wire::is_of_later_release(envelope.packet)); },
          [this](const wire::Confirm&) { answer_roll_call(); },
          [this](const wire::Move& move) {
            if (downlinks_) downlinks_->drop_all();
            uplink_.move_to(move.parent);
          },
          [this](const wire::MakeCall& call) { child_calls_.start(call, job_); },
          [this](const wire::EndOfCall& call) { child_calls_.hang_up(call); },
          [this](const wire::Dismiss&) { leave(); },
          [this](const wire::OpenFarm& farm) {
            if (!check_ || tasks_) return;
            start_guard();
            const std::uint32_t own = given_slots_ != 0 ? given_slots_ : check_->cores;
            tasks_.emplace(context_, farm.slots != 0 ? farm.slots : own, check_->hardware.gpus);
          },
          [this](const wire::Received& received) { on_received(received); },
          [&](const auto&) { on_work(envelope.packet, *message); },
      },
      *message);
}

void Shepherd::on_work(const wire::Packet& packet, const wire::Message& message) {
  if (tasks_) return tasks_->on(message);
  if (!check_) return;
  acknowledge(packet);
  if (!ranks_) {
    reserved_port_ = {};
    start_guard();
    ranks_.emplace(context_, *check_);
  }
  if (downlinks_) downlinks_->stop_listening();
  ranks_->on(message);
}

void Shepherd::acknowledge(const wire::Packet& packet) {
  if (const auto due = job_.may_relay ? backlog_.on_arrived(packet) : std::nullopt)
    uplink_.send(self_, wire::pack(*due));
}

void Shepherd::pass_over(const wire::Packet& packet) {
  acknowledge(packet);
  const std::string kind = printable(packet.kind);
  tell_leader(wire::Notice{fmt::format("Muster on {} does not support '{}', and goes on without it",
                                       context_.host, kind),
                           "unsupported " + kind});
}

void Shepherd::on_received(wire::Received received) {
  if (received.resumes) uplink_.send(self_, wire::pack(backlog_.resumption()));
  for (const wire::Packet& again : backlog_.on(received)) uplink_.send(self_, again);
  if (!received.resumes || !adrift_) return;
  adrift_.cancel();
  start_guard();
  ranks_->go_on();
}

void Shepherd::tell_leader(const wire::Message& message) {
  const wire::Packet packet = wire::pack(message);
  if (!job_.may_relay || backlog_.add(packet)) uplink_.send(self_, packet);
}

void Shepherd::start_guard() {
  if (job_.may_run_again)
    guard_.emplace(loop_, job_.lost_after, job_.environment, uplink_.socket());
}

void Shepherd::on_job(const wire::Job& job, bool asks_too_much) {
  uplink_.watch_parent(job.lost_after);
  if (std::exchange(has_job_, true)) return answer_roll_call();
  job_ = job;
  if (asks_too_much) {
    check_.emplace().problem = {verdict::Cause::kMissingProgram,
                                "Muster there is too old for all that this launch asks", "",
                                "have it upgraded, or leave out the options that are new"};
    return answer_roll_call();
  }
  if (job_.may_run_again) Guard::mark(job_.environment);
  if (share_) override_with(job_.environment, share_->variables);
  const auto check = [this] { return wire::encode(check_host(job_, share_)); };
  children_.capture_forked(check, kCheckLimit, [this](const std::optional<std::string>& output) {
    check_ = wire::decode<HostCheck>(output.value_or(""));
    if (!check_) {
      check_.emplace().problem = {verdict::Cause::kFilesystem, "the checks did not finish", "",
                                  "look there for a hung mount, or for a lack of memory"};
    }
    answer_roll_call();
  });
  if (job_.may_relay) {
    downlinks_.emplace(
        loop_, tls_, self_, job,
        [this](ShepherdId from, const wire::Packet& packet) { uplink_.send(from, packet); });
  }
}

void Shepherd::answer_roll_call() {
  if (!check_) return;
  wire::Checked answer{.problem = check_->problem,
                       .capacity = rank_capacity(*check_, job_.binding)};
  // A host that cannot listen is simply given no children.
  if (downlinks_) answer.addresses = downlinks_->listen().value_or(os::Addresses{});
  if (job_.for_torch && !answer.problem) add_torch_offer(answer);
  uplink_.send(self_, wire::pack(answer));
}

void Shepherd::add_torch_offer(wire::Checked& answer) {
  if (!reserved_port_.socket) {
    auto listener = os::listen_everywhere();
    if (!listener) {
      answer.problem = {verdict::Cause::kResourceLimit, listener.error().cause, "",
                        "see what has taken all the ports there"};
      return;
    }
    reserved_port_ = std::move(*listener);
  }
  const std::string& named = check_->named_ip;
  answer.torch = {
      static_cast<std::uint32_t>(check_->hardware.gpus.size()),
      {named.empty() ? address_toward_peer(uplink_.socket()) : named, reserved_port_.port}};
}

void Shepherd::on_parent_lost() {
  if (downlinks_) downlinks_->drop_all();
  if (tasks_ || (ranks_ && uplink_.is_with_leader()) || !uplink_.rejoin()) return leave();
  if (!ranks_) return;
  // The leader may be about to start them elsewhere.
  ranks_->stand_still();
  backlog_.on_broken();
  adrift_ = loop_.after(job_.lost_after + kTimeToFindLeader, [this] { leave(); });
}

void Shepherd::on_signal(int signal) {
  if (signal == SIGTSTP || signal == SIGCONT) {
    if (guard_) guard_->set_suspending(signal == SIGTSTP);
    return uplink_.set_suspending(signal == SIGTSTP);
  }
  if (signal == SIGUSR1 || signal == SIGUSR2) return;
  // The leader decides what follows, since the time may be up and the ranks writing a checkpoint.
  ranks_ ? context_.tell_leader(wire::Signal{signal}) : leave();
}

void Shepherd::leave() {
  adrift_.cancel();
  if (tasks_) return tasks_->abandon([this] { loop_.stop(); });
  if (!ranks_) return loop_.stop();
  ranks_->abandon([this] { loop_.stop(); });
}

}  // namespace muster::shepherd
