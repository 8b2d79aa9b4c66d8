#include <unistd.h>

#include "cli/cluster/commands.h"
#include "client/job_keeper.h"
#include "command/session.h"
#include "command/submit.h"
#include "model/spec_text.h"
#include "os/self.h"

namespace muster::cli {

int exec(const Strings& arguments) {
  constexpr int kCannotRun = 255;  // As ssh has it.
  protocol::RunCommand call{.token = os::random_hex(32)};
  std::optional<model::JobName> job;
  bool takes_input = false;
  const auto operands = command::parse_options(
      {.command = "muster exec",
       .usage = "[OPTIONS] NODE COMMAND...",
       .about =
           "Runs a command inside one of your running jobs, on one of its nodes, with no ssh.\n"
           "The first MiB of its output is printed when it ends.",
       .options = {{"job", 'j', "JOB", "which job (default: the one that this runs in)",
                    command::set_parsed(job, model::parse_job_name)},
                   {"input", 0, "", "pass on stdin, up to 1 MiB", command::set_flag(takes_input)},
                   {"bare", 0, "", "leave out the job's environment",
                    command::set_flag(call.is_bare)}},
       .examples = "muster exec --job 27 n3 nvidia-smi",
       .operand_ends_options = true},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() < 2)
    return command::complain({.cause = "muster exec takes a node, and then a command"});
  const bool is_inside = !job;
  if (is_inside) {
    const Environment environment = os::own_environment();
    const auto own = model::parse_job_name(value_of(environment, "MUSTER_JOB_ID"));
    if (!own)
      return command::complain(
          {.cause = "this is not inside a job", .remedy = "name one with --job"});
    job = *own;
    const auto attempt = parse_integer<std::uint32_t>(value_of(environment, "MUSTER_JOB_ATTEMPT"));
    if (attempt) call.attempt = model::AttemptNumber{*attempt};
  }
  call.job = *job;
  call.node = operands->front();
  call.arguments.assign(operands->begin() + 1, operands->end());
  if (takes_input) call.input = command::read_stdin(protocol::kMaxCommandInputBytes);

  Result<std::optional<protocol::CommandEnded>> direct;
  if (is_inside) direct = client::run_through_keepers(os::own_environment(), call);
  const auto ended = direct.and_then([&](const auto& answer) -> Result<protocol::CommandEnded> {
    if (answer) return *answer;
    return command::open_cluster_for({call.job}).and_then([&](client::Client cluster) {
      return cluster.call(call);
    });
  });
  if (!ended) return command::complain(ended.error(), kCannotRun);
  const bool is_printed =
      os::write_all(STDOUT_FILENO, ended->output) && os::write_all(STDERR_FILENO, ended->errors);
  if (ended->output.size() >= kMiB || ended->errors.size() >= kMiB)
    command::say("warning: output past the first MiB is left out");
  return is_printed ? ended->status.shell_code() : kCannotRun;
}

}  // namespace muster::cli
