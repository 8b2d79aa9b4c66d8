#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "cli/cluster/ordering.h"
#include "cli/cluster/session.h"
#include "os/self.h"
#include "request/dialect/directives.h"
#include "request/dialect/pbs_options.h"
#include "request/dialect/slurm_options.h"
#include "request/job_text.h"
#include "schedule/placement.h"

namespace muster::cli {
namespace {

struct Manner {
  std::optional<std::string> wrapped;
  std::optional<std::string> token;
  std::optional<request::Dialect> dialect;
  bool as_json = false;
  bool waits = false;
  bool is_dry_run = false;
  bool is_local = false;
};

Result<request::Dialect> parse_dialect(std::string_view text) {
  if (text == "slurm") return request::Dialect::kSlurm;
  if (text == "pbs") return request::Dialect::kPbs;
  return fail(
      {.cause = fmt::format("'{}' is not a dialect", text), .remedy = "choose slurm or pbs"});
}

Syntax syntax_of(request::Job& job, Manner& manner) {
  const std::vector<Option> own{
      {"wrap", 0, "COMMAND", "run a shell command, in place of a script", set_text(manner.wrapped)},
      {"wait", 'W', "", "wait for the job, and exit as it did", set_flag(manner.waits)},
      {"dry-run", 0, "", "show how the request is understood, and stop",
       set_flag(manner.is_dry_run)},
      {"dialect", 0, "slurm|pbs", "whose directives to read (default: those that it has)",
       set_parsed(manner.dialect, parse_dialect)},
      {"json", 0, "", "print JSON", set_flag(manner.as_json)},
      {"token", 0, "TEXT", "make no second job if one was submitted with TEXT",
       set_text(manner.token)},
      {"local", 0, "", "use the personal cluster even at a Slurm or PBS site",
       set_flag(manner.is_local)},
  };
  return {
      .command = "muster submit",
      .usage = "[OPTIONS] SCRIPT [ARGUMENTS] | --wrap COMMAND",
      .about =
          "Queues a job, and prints its id once it is safely on disk. The script is copied, and\n"
          "runs with your present environment and directory. SCRIPT may be - for stdin.",
      .options = demand_options(job) + conduct_options(job) + own,
      .examples =
          "muster submit -n 64 --time 2h solve.sh\n"
          "muster submit --array 1-100%10 --wrap './fit $MUSTER_ARRAY_INDEX'\n"
          "muster submit --after 12 --mail-on end plot.sh",
      .operand_ends_options = true};
}

Result<Script> script_of(const Manner& manner, const Strings& operands) {
  if (manner.wrapped) {
    if (!operands.empty()) {
      return fail({.cause = fmt::format("'{}' follows a wrapped command", operands[0]),
                   .remedy = "put the whole command in quotes"});
    }
    if (trim(*manner.wrapped).empty()) return fail({.cause = "the command to wrap is empty"});
    return Script{.name = "wrap", .saved = fmt::format("#!/bin/sh\n{}\n", *manner.wrapped)};
  }
  if (operands.empty()) {
    return fail(
        {.cause = "there is nothing to run", .remedy = "name a script, or use --wrap COMMAND"});
  }
  auto script = read_script(operands[0]);
  if (!script)
    script.error().remedy = "to run a program and not a script, use --wrap 'PROGRAM ARGS'";
  return script;
}

/// The script's directives, overridden by our own options.
Result<request::Order> order_of(const Script& script, Manner manner, const Strings& arguments) {
  using request::Dialect;
  const Dialect dialect = manner.dialect.value_or(
      manner.wrapped ? Dialect::kNative : request::dialect_of(script.saved));
  const Environment environment = os::own_environment();
  const request::Caller caller{environment, os::now()};
  auto order = dialect == Dialect::kSlurm
                   ? request::slurm::read_batch_order(script.saved, script.name, {}, caller)
               : dialect == Dialect::kPbs
                   ? request::pbs::read_order(script.saved, script.name, {}, caller)
                   : request::Order{};
  if (!order) return order;
  request::Job& job = order->job;
  const auto per_node = std::exchange(job.memory_per_node_mib, std::nullopt);
  const auto per_cpu = std::exchange(job.memory_per_cpu_mib, std::nullopt);
  const Strings operands = parse_options(syntax_of(job, manner), arguments).value_or(Strings{});
  if (!job.memory_per_node_mib && !job.memory_per_cpu_mib) {
    job.memory_per_node_mib = per_node;
    job.memory_per_cpu_mib = per_cpu;
  }
  if (operands.size() > 1) order->arguments.assign(operands.begin() + 1, operands.end());
  if (job.name.empty()) job.name = base_name(script.name);
  return validate(job)
      .and_then(
          [&] { return validate(request::Payload{request::as_runnable_script(script.saved)}); })
      .map([&] { return *order; });
}

void describe(const request::Job& job) {
  const schedule::Shape shape = schedule::shape_of(job);
  fmt::print("{} of {} on {}\n", count_of(shape.tasks, "task"),
             count_of(shape.cpus_per_task, "CPU"),
             shape.nodes == 0 ? "as few nodes as will do" : count_of(shape.nodes, "node"));
  const Json::Object unstated = to_json(request::Job{});
  const Json::Object stated = to_json(job);
  for (std::size_t i = 0; i < stated.size(); ++i) {
    const auto& [key, value] = stated[i];
    const std::string text = value.text();
    if (text == unstated[i].second.text()) continue;
    const auto* plain = std::get_if<std::string>(&value.value());
    const auto parts = words(text);
    const std::string shown = key == "array"     ? fold_numbers(job.array)
                              : plain != nullptr ? *plain
                                                 : join(Strings(parts.begin(), parts.end()), " ");
    fmt::print("  {:<21}{}\n", key, printable(shown));
  }
}

}  // namespace

int submit(const Strings& arguments) {
  request::Job job;
  Manner manner;
  const auto script =
      parse_options(syntax_of(job, manner), arguments).and_then([&](const Strings& operands) {
        return script_of(manner, operands);
      });
  if (!script) return complain(script.error());
  const auto order = order_of(*script, manner, arguments);
  if (!order) return complain(order.error());
  for (const std::string& warning : order->warnings) say("warning: " + warning);
  if (manner.is_dry_run) {
    manner.as_json ? fmt::print("{}", Json(to_json(order->job)).text()) : describe(order->job);
    return 0;
  }
  if (!job.mail_to.empty() && !order->job.mail_on.any()) {
    say("warning: no mail will be sent without --mail-on");
  }

  auto cluster = open_cluster();
  if (!cluster) return complain(cluster.error(), kRefused);
  const auto submitted = place_order(*cluster, *order, *script, {manner.token, manner.is_local});
  if (!submitted) return give_up(*cluster, submitted.error());
  for (const std::string& warning : submitted->warnings) say("warning: " + warning);
  const auto id = number(submitted->id);
  fmt::print("{}",
             manner.as_json ? Json(Json::Object{{"id", id}}).text() : fmt::format("{}\n", id));
  std::fflush(stdout);
  return manner.waits || order->wait ? await_jobs(*cluster, {{submitted->id}}) : 0;
}

}  // namespace muster::cli
