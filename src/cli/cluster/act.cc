// The commands that do one thing to some jobs.
#include <fmt/core.h>

#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "command/session.h"
#include "model/spec_text.h"

namespace muster::cli {
namespace {

template <class Call>
int perform(client::Client& cluster, const Call& call) {
  const auto done = cluster.call(call);
  if (!done) return command::give_up(cluster, done.error());
  if (done->count == 0) command::say("there was nothing left to do");
  return 0;
}

template <class Call>
int act(const char* name, const char* about, const Strings& arguments) {
  return command::with_jobs({.command = fmt::format("muster {}", name),
                             .usage = "JOB...",
                             .about = about,
                             .examples = fmt::format("muster {0} 27\nmuster {0} 30_3 31", name)},
                            arguments, [&](client::Client& cluster, const model::JobNames& names) {
                              return perform(cluster, Call{names});
                            });
}

}  // namespace

int cancel(const Strings& arguments) {
  return act<protocol::CancelJobs>(
      "cancel",
      "Ends jobs: a running one with SIGTERM, and later SIGKILL. An array's id stands "
      "for\nall of it, and 27_3 for one element.",
      arguments);
}

int hold(const Strings& arguments) {
  return act<protocol::HoldJobs>("hold", "Keeps pending jobs from starting, until muster release.",
                                 arguments);
}

int release(const Strings& arguments) {
  return act<protocol::ReleaseJobs>(
      "release", "Lets held jobs start, from their old place in the queue.", arguments);
}

int requeue(const Strings& arguments) {
  bool holds = false;
  return command::with_jobs(
      {.command = "muster requeue",
       .usage = "[--hold] JOB...",
       .about = "Sends running or ended jobs back to their old place in the queue. They will "
                "append\nto their output.",
       .options = {{"hold", 0, "", "keep them there until muster release",
                    command::set_flag(holds)}},
       .examples = "muster requeue 27\nmuster requeue --hold 30_3 31"},
      arguments, [&](client::Client& cluster, const model::JobNames& names) {
        return perform(cluster, protocol::RequeueJobs{.jobs = names, .holds = holds});
      });
}

int suspend(const Strings& arguments) {
  return act<protocol::SuspendJobs>(
      "suspend",
      "Freezes running jobs until muster resume --jobs. They keep all that they hold,\n"
      "and the time does not count against their limits. For administrators.",
      arguments);
}

int resume_jobs(const Strings& operands) {
  return command::with_jobs({}, operands,
                            [](client::Client& cluster, const model::JobNames& names) {
                              return perform(cluster, protocol::ResumeJobs{names});
                            });
}

int start(const Strings& arguments) {
  return act<protocol::ForceJobs>(
      "start",
      "Puts pending jobs first, past any hold, dependency, start time or array limit. "
      "They\nstart as soon as resources are free. For administrators.",
      arguments);
}

int signal(const Strings& arguments) {
  bool to_all = false;
  const auto operands = command::parse_options(
      {.command = "muster signal",
       .usage = "[--all] SIGNAL JOB...",
       .about = "Sends a signal to the script of each running job.",
       .options = {{"all", 'a', "", "to its programs, on every node", command::set_flag(to_all)}},
       .examples = "muster signal USR1 27"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() < 2)
    return command::complain({.cause = "muster signal takes a signal, and then jobs",
                              .remedy = "as in muster signal USR1 27"});
  const auto number = model::parse_signal(operands->front());
  if (!number) return command::complain(number.error());
  return command::with_jobs(
      {}, {operands->begin() + 1, operands->end()},
      [&](client::Client& cluster, const model::JobNames& names) {
        return perform(cluster, protocol::SignalJobs{names, *number,
                                                     to_all ? model::SignalTarget::kEveryProcess
                                                            : model::SignalTarget::kScript});
      });
}

int change(const Strings& arguments) {
  constexpr std::uint32_t kUnstated = UINT32_MAX;
  const model::JobSpec unstated{.nice = kUnstated};
  model::JobSpec stated = unstated;
  const command::Option limit{"array-limit", 0, "K", "how many of the array may run at a time",
                              command::set_count(stated.array_limit, 1, model::kMaxArraySize)};
  std::optional<protocol::ShiftTimeLimits> shift;
  std::vector<command::Option> options = demand_options(stated) + std::vector{limit};
  command::Option& time = *std::ranges::find(options, "time", &command::Option::name);
  time.help = "the time limit, like 90m; +1h adds to it, and -1h takes from it";
  time.set = [&, set_whole = time.set](std::string_view text) -> Result<void> {
    if (!text.starts_with('+') && !text.starts_with('-')) return set_whole(text);
    return set_whole(text.substr(1)).map([&] {
      shift = {.by = *std::exchange(stated.time_limit, {}), .is_shorter = text.starts_with('-')};
    });
  };
  return command::with_jobs(
      {.command = "muster change",
       .usage = "JOB... OPTIONS",
       .about = "Changes what pending jobs ask for. They keep their place in the queue.\n"
                "Of a running job, only the time limit can be changed. You may extend your own\n"
                "if that delays nobody.",
       .options = options,
       .examples = "muster change 27 --time 30m --queue short\nmuster change 28 --time +2h"},
      arguments, [&](client::Client& cluster, const model::JobNames& names) {
        const auto change = model::SpecChange::between(unstated, stated);
        if (!shift) return perform(cluster, protocol::ChangeJobs{names, change});
        if (!change.parts.empty()) {
          return command::complain({.cause = "a time with + or - must be the only change",
                                    .remedy = "make the others with a second command"});
        }
        shift->jobs = names;
        return perform(cluster, *shift);
      });
}

}  // namespace muster::cli
