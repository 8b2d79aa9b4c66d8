// qdel, qhold, qrls, qrun, qsig and qalter: each does one thing to each job that it names.

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "client/listing.h"
#include "command/options.h"
#include "dialect/pbs_options.h"
#include "model/spec_text.h"
#include "os/self.h"
#include "pbs/commands.h"
#include "pbs/listed_jobs.h"

namespace muster::pbs {
namespace {

using Action = std::function<Result<protocol::Done>(client::Client&, model::JobNames,
                                                    const model::Job& first)>;

/// `indices` narrows an array to some of its elements.
int act_on_one(const command::Shim& shim, Server& server, const model::JobName& name,
               const std::vector<std::uint32_t>& indices, const Action& action) {
  const auto jobs = client::entries_named(server.cluster, name);
  if (!jobs) return shim.fail(jobs.error());
  const std::string id = server.id_of(name);
  if (jobs->empty()) return shim.fail({.cause = "Unknown Job Id " + id}, kUnknownJob);
  if (std::ranges::all_of(*jobs, [](const auto& view) { return is_over(view.job.state); })) {
    return shim.fail({.cause = "Request invalid for state of job MSG=it is over " + id},
                     kWrongState);
  }
  model::JobNames names{name};
  if (!indices.empty()) names.clear();
  for (const protocol::JobView& view : *jobs) {
    for (const std::uint32_t index : client::indices_of(view)) {
      if (std::ranges::binary_search(indices, index)) names.push_back({view.job.name.id, index});
    }
  }
  if (names.empty()) return shim.fail({.cause = "no such element of " + id}, kUnknownJob);
  const auto done = action(server.cluster, names, jobs->front().job);
  if (done) return 0;
  const bool is_unauthorised = done.error().kind == Error::Kind::kNotAllowed;
  return shim.fail(done.error(), server.cluster.was_unanswered() ? 1
                                 : is_unauthorised               ? kUnauthorised
                                                                 : kWrongState);
}

int act_on_each(const command::Shim& shim, const Result<Strings>& operands,
                const std::vector<std::uint32_t>& indices, const Action& action) {
  if (!operands) return shim.fail(operands.error(), command::kBadUsage);
  if (operands->empty()) return shim.fail({.cause = "no job was named"}, command::kBadUsage);
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());
  int exit_code = 0;
  for (const std::string& operand : *operands) {
    model::JobNames names;
    if (lower_case(operand) == "all" && server->cluster.exists()) {
      const auto listed = client::for_each_entry(
          server->cluster, {.filter = {.users = {UserId{geteuid()}}}, .without_lists = true},
          [&](const protocol::JobView& view) {
            if (names.empty() || names.back().id != view.job.name.id)
              names.push_back({view.job.name.id});
          });
      if (!listed) return shim.fail(listed.error());
    } else if (const auto name = dialect::pbs::parse_job_id(operand)) {
      names.push_back(*name);
    } else if (lower_case(operand) != "all") {
      exit_code = shim.fail({.cause = "illegally formed job identifier: " + operand});
    }
    for (const model::JobName& name : names) {
      if (const int code = act_on_one(shim, *server, name, indices, action)) exit_code = code;
    }
  }
  return exit_code;
}

/// `call` is read only after the flags, which may change it.
template <class Call>
int act(std::string_view command, const Strings& arguments, const Call& call,
        dialect::Flags flags) {
  const command::Shim shim(command, "[OPTIONS] JOB...");
  model::JobSpec some;
  flags.push_back({"t=", [&](std::string_view text) { return parse_array(text, some); }});
  const auto operands = shim.read(flags, arguments);
  return act_on_each(shim, operands, some.array,
                     [&](client::Client& cluster, const model::JobNames& names, const auto&) {
                       Call named = call;
                       named.jobs = names;
                       return cluster.call(std::move(named));
                     });
}

}  // namespace

int qdel(const Strings& arguments) {
  return act("qdel", arguments, protocol::CancelJobs{},
             {{"a p x"}, {"b m="}, {"W=", nullptr, "the site sets the delay before SIGKILL"}});
}

int qhold(const Strings& arguments) {
  return act("qhold", arguments, protocol::HoldJobs{}, {{"h="}});
}

int qrls(const Strings& arguments) {
  return act("qrls", arguments, protocol::ReleaseJobs{}, {{"h="}});
}

int qrun(const Strings& arguments) {
  return act("qrun", arguments, protocol::ForceJobs{},
             {{"a"}, {"H=", dialect::refuse("choose its nodes first, with qalter -l nodes=NAME")}});
}

int qsig(const Strings& arguments) {
  protocol::SignalJobs call{.signal = SIGTERM, .target = model::SignalTarget::kEveryProcess};
  const auto parse = [](std::string_view text) {
    return model::parse_signal(text == "suspend" ? "STOP" : text == "resume" ? "CONT" : text);
  };
  return act("qsig", arguments, call, {{"a"}, {"s=", dialect::store(call.signal, parse)}});
}

int qalter(const Strings& arguments) {
  constexpr std::uint32_t kUnstated = UINT32_MAX;
  const command::Shim shim("qalter", "[OPTIONS] JOB...");
  shim.answer_questions(arguments, dialect::pbs::list_qsub_flags());
  const Environment environment = os::own_environment();
  const dialect::Context context{environment, os::now()};
  const auto request = dialect::pbs::read_request("", "", arguments, context);
  if (!request) return shim.fail(request.error(), command::kBadUsage);
  shim.warn(request->warnings);
  const model::JobSpec& stated = request->spec;
  if (!(stated.stdout_path + stated.stderr_path + stated.workdir + stated.mail_to + request->shell)
           .empty() ||
      stated.mail_on.any() || stated.held || !stated.requeue ||
      request->join != dialect::Request::Join::kNeither || request->exports.all ||
      !request->exports.settings.empty()) {
    return shim.fail({.cause = "only -N, -A, -q, -a, -l, -p and -W depend can be changed",
                      .remedy = "delete the job, and submit it again"},
                     command::kBadUsage);
  }
  return act_on_each(
      shim, dialect::pbs::read_operands(arguments, context), stated.array,
      [&](client::Client& cluster, model::JobNames names, const model::Job& job) {
        // Memory for the whole job is shared out over the nodes that it has asked for.
        const model::JobSpec before{.components = {{.nodes = job.spec().first().nodes}},
                                    .nice = kUnstated};
        const auto after = dialect::pbs::read_request("", "", arguments, context, {.spec = before});
        model::JobSpec changed = after.value_or(*request).spec;
        changed.first().nodes = stated.first().nodes;
        return cluster.call(protocol::ChangeJobs{
            std::move(names), model::SpecChange::between({.nice = kUnstated}, changed)});
      });
}

}  // namespace muster::pbs
