// The commands that do one thing to some jobs.
#include <fmt/core.h>

#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "cli/cluster/session.h"
#include "request/job_text.h"

namespace muster::cli {
namespace {

using client::Act;

int perform(client::Client& cluster, const client::Call& call) {
  const auto done = cluster.ask<client::Done>(call);
  if (!done) return give_up(cluster, done.error());
  if (done->count == 0) say("there was nothing left to do");
  return 0;
}

int act(const char* name, Act::Verb verb, const char* about, const Strings& arguments) {
  return with_jobs({.command = fmt::format("muster {}", name),
                    .usage = "JOB...",
                    .about = about,
                    .examples = fmt::format("muster {0} 27\nmuster {0} 30_3 31", name)},
                   arguments, [&](client::Client& cluster, const client::JobNames& names) {
                     return perform(cluster, Act{verb, names});
                   });
}

}  // namespace

int cancel(const Strings& arguments) {
  return act("cancel", Act::Verb::kCancel,
             "Ends jobs: a running one with SIGTERM, and later SIGKILL. An array's id stands "
             "for\nall of it, and 27_3 for one element.",
             arguments);
}

int hold(const Strings& arguments) {
  return act("hold", Act::Verb::kHold, "Keeps pending jobs from starting, until muster release.",
             arguments);
}

int release(const Strings& arguments) {
  return act("release", Act::Verb::kRelease,
             "Lets held jobs start, from their old place in the queue.", arguments);
}

int requeue(const Strings& arguments) {
  return act("requeue", Act::Verb::kRequeue,
             "Sends running or ended jobs back to their old place in the queue. They will "
             "append\nto their output.",
             arguments);
}

int start(const Strings& arguments) {
  return act("start", Act::Verb::kForce,
             "Puts pending jobs first, past any hold, dependency, start time or array limit. "
             "They\nstart as soon as there is room. For administrators.",
             arguments);
}

int signal(const Strings& arguments) {
  bool to_all = false;
  const auto operands = parse_options(
      {.command = "muster signal",
       .usage = "[--all] SIGNAL JOB...",
       .about = "Sends a signal to the script of each running job.",
       .options = {{"all", 'a', "", "to every process, on every node", set_flag(to_all)}},
       .examples = "muster signal USR1 27"},
      arguments);
  if (!operands) return complain(operands.error());
  if (operands->size() < 2)
    return complain({.cause = "muster signal takes a signal, and then jobs",
                     .remedy = "as in muster signal USR1 27"});
  const auto number = request::parse_signal(operands->front());
  if (!number) return complain(number.error());
  return with_jobs({}, {operands->begin() + 1, operands->end()},
                   [&](client::Client& cluster, const client::JobNames& names) {
                     return perform(cluster, Act{Act::Verb::kSignal, names, *number,
                                                 to_all ? request::Audience::kEveryProcess
                                                        : request::Audience::kScript});
                   });
}

int change(const Strings& arguments) {
  constexpr std::uint32_t kUnstated = UINT32_MAX;
  request::Job stated{.nice = kUnstated};
  const Option limit{"array-limit", 0, "K", "how many of the array may run at a time",
                     set_count(stated.array_limit, 1, request::kMaxArraySize)};
  return with_jobs(
      {.command = "muster change",
       .usage = "JOB... OPTIONS",
       .about = "Changes what pending jobs ask for. They keep their place in the queue.",
       .options = demand_options(stated) + std::vector{limit},
       .examples = "muster change 27 --time 30m --queue short"},
      arguments, [&](client::Client& cluster, const client::JobNames& names) {
        return perform(
            cluster,
            client::Change{names, stated,
                           stated.nice == kUnstated ? std::nullopt : std::optional(stated.nice)});
      });
}

}  // namespace muster::cli
