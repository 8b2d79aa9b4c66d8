// qdel, qhold, qrls, qrun, qsig and qalter: each does one thing to each job that it names.

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/options.h"
#include "cli/pbs/commands.h"
#include "cli/pbs/listed_jobs.h"
#include "cli/shim/listing.h"
#include "os/self.h"
#include "request/dialect/pbs_options.h"
#include "request/job_text.h"

namespace muster::cli::pbs {
namespace {

using client::Act;
using MakeCall = std::function<client::Call(client::JobNames, const store::JobRecord& first)>;

/// `indices` narrows an array to some of its elements.
int act_on_one(const Shim& shim, Server& server, const request::JobName& name,
               const std::vector<std::uint32_t>& indices, const MakeCall& make_call) {
  const auto jobs = jobs_named(server.cluster, name);
  if (!jobs) return shim.fail(jobs.error());
  const std::string id = server.id_of(name);
  if (jobs->empty()) return shim.fail({.cause = "Unknown Job Id " + id}, kUnknownJob);
  if (std::ranges::all_of(*jobs, [](const auto& view) { return is_over(view.job.state); })) {
    return shim.fail({.cause = "Request invalid for state of job MSG=it is over " + id},
                     kWrongState);
  }
  client::JobNames names{name};
  if (!indices.empty()) names.clear();
  for (const client::JobView& view : *jobs) {
    if (std::ranges::count(indices, view.job.name.index) != 0) names.push_back(view.job.name);
  }
  if (names.empty()) return shim.fail({.cause = "no such element of " + id}, kUnknownJob);
  const auto done = server.cluster.ask<client::Done>(make_call(names, jobs->front().job));
  if (done) return 0;
  const bool is_unauthorised = done.error().kind == Error::Kind::kNotAllowed;
  return shim.fail(done.error(), server.cluster.was_unanswered() ? 1
                                 : is_unauthorised               ? kUnauthorised
                                                                 : kWrongState);
}

int act_on_each(const Shim& shim, const Result<Strings>& operands,
                const std::vector<std::uint32_t>& indices, const MakeCall& make_call) {
  if (!operands) return shim.fail(operands.error(), kBadUsage);
  if (operands->empty()) return shim.fail({.cause = "no job was named"}, kBadUsage);
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());
  int exit_code = 0;
  for (const std::string& operand : *operands) {
    client::JobNames names;
    if (lower_case(operand) == "all" && server->cluster.exists()) {
      const auto listed = server->cluster.for_each_job(
          {.user = store::UserId{geteuid()}}, [&](const client::JobView& view) {
            if (names.empty() || names.back().id != view.job.name.id)
              names.push_back({view.job.name.id});
          });
      if (!listed) return shim.fail(listed.error());
    } else if (const auto name = request::pbs::parse_job_id(operand)) {
      names.push_back(*name);
    } else if (lower_case(operand) != "all") {
      exit_code = shim.fail({.cause = "illegally formed job identifier: " + operand});
    }
    for (const request::JobName& name : names) {
      if (const int code = act_on_one(shim, *server, name, indices, make_call)) exit_code = code;
    }
  }
  return exit_code;
}

/// `act` is read only after the flags, which may change it.
int act(std::string_view command, const Strings& arguments, const Act& act, request::Flags flags) {
  const Shim shim(command, "[OPTIONS] JOB...");
  request::Job some;
  flags.push_back({"t=", [&](std::string_view text) { return parse_array(text, some); }});
  const auto operands = shim.read(flags, arguments);
  return act_on_each(shim, operands, some.array, [&](client::JobNames names, const auto&) {
    Act call = act;
    call.jobs = std::move(names);
    return call;
  });
}

}  // namespace

int qdel(const Strings& arguments) {
  return act("qdel", arguments, {Act::Verb::kCancel},
             {{"a p x"}, {"b m="}, {"W=", nullptr, "the site sets the delay before SIGKILL"}});
}

int qhold(const Strings& arguments) {
  return act("qhold", arguments, {Act::Verb::kHold}, {{"h="}});
}

int qrls(const Strings& arguments) {
  return act("qrls", arguments, {Act::Verb::kRelease}, {{"h="}});
}

int qrun(const Strings& arguments) {
  return act("qrun", arguments, {Act::Verb::kForce},
             {{"a"}, {"H=", request::refuse("choose its nodes first, with qalter -l nodes=NAME")}});
}

int qsig(const Strings& arguments) {
  Act call{
      .verb = Act::Verb::kSignal, .signal = SIGTERM, .audience = request::Audience::kEveryProcess};
  const auto parse = [](std::string_view text) {
    return request::parse_signal(text == "suspend" ? "STOP" : text == "resume" ? "CONT" : text);
  };
  return act("qsig", arguments, call, {{"a"}, {"s=", request::store(call.signal, parse)}});
}

int qalter(const Strings& arguments) {
  constexpr std::uint32_t kUnstated = UINT32_MAX;
  const Shim shim("qalter", "[OPTIONS] JOB...");
  shim.answer_questions(arguments, request::pbs::list_qsub_flags());
  const Environment environment = os::own_environment();
  const request::Caller caller{environment, os::now()};
  const auto order = request::pbs::read_order("", "", arguments, caller);
  if (!order) return shim.fail(order.error(), kBadUsage);
  shim.warn(order->warnings);
  const request::Job& stated = order->job;
  if (!(stated.stdout_path + stated.stderr_path + stated.workdir + stated.mail_to + order->shell)
           .empty() ||
      stated.mail_on.any() || stated.held || !stated.requeue ||
      order->join != request::Order::Join::kNeither || order->exports.all ||
      !order->exports.settings.empty()) {
    return shim.fail({.cause = "only -N, -A, -q, -a, -l, -p and -W depend can be changed",
                      .remedy = "delete the job, and submit it again"},
                     kBadUsage);
  }
  return act_on_each(
      shim, request::pbs::read_operands(arguments, caller), stated.array,
      [&](client::JobNames names, const store::JobRecord& job) {
        // Memory for the whole job is shared out over the nodes that it has asked for.
        request::Job changed =
            request::pbs::read_order("", "", arguments, caller,
                                     {.job = {.nodes = job.request.nodes, .nice = kUnstated}})
                .value_or(*order)
                .job;
        changed.array.clear();
        const std::uint32_t nice = std::exchange(changed.nice, 0);
        return client::Change{std::move(names), changed,
                              nice == kUnstated ? std::nullopt : std::optional(nice)};
      });
}

}  // namespace muster::cli::pbs
