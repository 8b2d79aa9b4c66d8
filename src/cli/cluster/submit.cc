#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/job_options.h"
#include "cli/cluster/session.h"
#include "cli/cluster/submission.h"
#include "os/files.h"
#include "request/job_text.h"
#include "schedule/placement.h"

namespace muster::cli {
namespace {

struct Manner {
  std::optional<std::string> wrapped;
  std::optional<std::string> token;
  bool as_json = false;
  bool waits = false;
  bool is_dry_run = false;
  bool is_local = false;
};

Syntax syntax_of(request::Job& job, Manner& manner) {
  const std::vector<Option> own{
      {"wrap", 0, "COMMAND", "run a shell command, in place of a script", set_text(manner.wrapped)},
      {"wait", 'W', "", "wait for the job, and exit as it did", set_flag(manner.waits)},
      {"dry-run", 0, "", "show how the request is understood, and stop",
       set_flag(manner.is_dry_run)},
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

Result<client::Submit> read_submission(request::Job job, const Manner& manner,
                                       const Strings& operands) {
  if (manner.wrapped) {
    if (!operands.empty()) {
      return fail({.cause = fmt::format("'{}' follows a wrapped command", operands[0]),
                   .remedy = "put the whole command in quotes"});
    }
    if (trim(*manner.wrapped).empty()) return fail({.cause = "the command to wrap is empty"});
    if (job.name.empty()) job.name = "wrap";
    return submission_of(std::move(job), fmt::format("#!/bin/sh\n{}\n", *manner.wrapped), {});
  }
  if (operands.empty())
    return fail(
        {.cause = "there is nothing to run", .remedy = "name a script, or use --wrap COMMAND"});
  const bool is_stdin = operands[0] == "-";
  auto saved = os::read_file(is_stdin ? "/dev/stdin" : operands[0], request::kMaxScriptBytes);
  if (!saved) {
    saved.error().remedy = "to run a program and not a script, use --wrap 'PROGRAM ARGS'";
    return fail(saved.error());
  }
  if (job.name.empty()) job.name = is_stdin ? "stdin" : base_name(operands[0]);
  return submission_of(std::move(job), request::as_runnable_script(*saved),
                       {operands.begin() + 1, operands.end()});
}

void warn_of_directives(const std::string& script) {
  const auto lines = split(script, '\n');
  const auto first = std::ranges::find_if(lines, [](std::string_view line) {
    return line.starts_with("#SBATCH") || trim(line).starts_with("#PBS");
  });
  if (first == lines.end()) return;
  say(fmt::format(
      "warning: line {}: #SBATCH and #PBS directives have no effect; give them as options",
      first - lines.begin() + 1));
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
  auto submission =
      parse_options(syntax_of(job, manner), arguments).and_then([&](const Strings& operands) {
        return read_submission(job, manner, operands);
      });
  if (!submission) return complain(submission.error());
  if (const auto valid =
          validate(submission->request).and_then([&] { return validate(submission->payload); });
      !valid) {
    return complain(valid.error());
  }
  warn_of_directives(submission->payload.script);
  if (manner.is_dry_run) {
    manner.as_json ? fmt::print("{}", Json(to_json(submission->request)).text())
                   : describe(submission->request);
    return 0;
  }
  if (!submission->request.mail_to.empty() && !submission->request.mail_on.any()) {
    say("warning: no mail will be sent without --mail-on");
  }
  if (manner.token) submission->token = *manner.token;

  auto cluster = open_cluster();
  if (!cluster) return complain(cluster.error(), kRefused);
  const auto submitted =
      settle_on_this_host(submission->request)
          .and_then([&] {
            return manner.is_local ? Result<void>() : check_not_a_login_node(cluster->location());
          })
          .and_then([&] { return cluster->ask<client::Submitted>(std::move(*submission)); });
  if (!submitted) return give_up(*cluster, submitted.error());
  for (const std::string& warning : submitted->warnings) say("warning: " + warning);
  const auto id = number(submitted->id);
  fmt::print("{}",
             manner.as_json ? Json(Json::Object{{"id", id}}).text() : fmt::format("{}\n", id));
  std::fflush(stdout);
  return manner.waits ? await_jobs(*cluster, {{submitted->id}}) : 0;
}

}  // namespace muster::cli
