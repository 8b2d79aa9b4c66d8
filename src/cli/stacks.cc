#include "verdict/stacks.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/commands.h"
#include "client/profile.h"
#include "command/options.h"
#include "command/session.h"
#include "launch/control.h"
#include "os/files.h"
#include "os/process.h"
#include "os/process_table.h"
#include "os/self.h"
#include "os/shims.h"

namespace muster::cli {
namespace {

std::string arguments_of(pid_t pid) {
  const std::string line = os::proc_file(pid, "cmdline");
  const std::vector<std::string_view> all = split(line, '\0');
  // The portable build may have put a loader's five words first: see portable/starter.cc.
  const std::ptrdiff_t own = all.size() > 6 && all[1] == "--library-path" ? 6 : 1;
  return join(Strings(all.begin() + std::min(own, std::ssize(all)), all.end()), " ");
}

Result<pid_t> only_leader() {
  const std::vector<pid_t> leaders = launch::running_leaders();
  if (leaders.size() == 1) return leaders.front();
  if (leaders.empty()) {
    return fail({.cause = fmt::format("you have no muster run going on {}", os::host_name()),
                 .remedy = "name a batch job, or ask on the host where it was started"});
  }
  Strings choices;
  for (const pid_t leader : leaders) {
    choices.push_back(fmt::format("{} ({})", leader, trim(arguments_of(leader).substr(0, 60))));
  }
  return fail(
      {.cause = "you have several jobs here", .remedy = "name one of " + join(choices, ", ")});
}

verdict::JobStacks as_job_stacks(const wire::RankSamples& answer) {
  std::map<ProcessId, std::string> host_of;
  for (std::size_t i = 0; i < answer.samples.size(); ++i)
    host_of[answer.samples[i].process] = answer.hosts.at(i);
  const std::vector<verdict::StackGroup> groups = verdict::merge_stacks(answer.samples);
  const auto odd = verdict::odd_one_out(groups);
  verdict::JobStacks stacks;
  for (const verdict::StackGroup& group : groups) {
    Strings hosts;
    std::vector<verdict::JobStacks::Member> members;
    for (const ProcessId process : group.processes) {
      hosts.push_back(host_of[process]);
      members.push_back({number(process.world), number(process.rank), hosts.back()});
    }
    stacks.groups.push_back(
        {fmt::format("{} on {}", verdict::name_ranks(group.processes), fold_hosts(hosts)), members,
         group.processes.front() == odd, verdict::stack_lines(group.stack)});
  }
  return stacks;
}

void print_stacks(const verdict::JobStacks& stacks) {
  for (const verdict::JobStacks::Group& group : stacks.groups) {
    fmt::print("{}{}\n", printable(group.title),
               group.is_odd_one_out ? "  <-- the odd one out" : "");
    if (group.stack.empty())
      fmt::print(
          "  (no stack: it is stuck in the kernel, a debugger has it, ptrace is forbidden, "
          "or the host is silent)\n");
    for (const std::string& line : group.stack) fmt::print("  {}\n", printable(line));
  }
}

Json::Array stacks_json(const verdict::JobStacks& stacks) {
  Json::Array listed;
  for (const verdict::JobStacks::Group& group : stacks.groups) {
    Json::Array ranks;
    for (const auto& [world, rank, host] : group.members)
      ranks.emplace_back(Json::Object{{"world", world}, {"rank", rank}, {"host", host}});
    listed.emplace_back(Json::Object{
        {"ranks", ranks}, {"odd_one_out", group.is_odd_one_out}, {"stack", group.stack}});
  }
  return listed;
}

/// Has the site's own Slurm run us on the job's first node, where its muster run is. Returns only
/// if there is no such Slurm.
void ask_through_slurm(const std::string& job, bool as_json) {
  const auto srun =
      os::find_program("srun", search_path_of(os::without_shims(os::own_environment())));
  if (!srun) return;
  Strings line{*srun,
               "--jobid=" + job,
               "--overlap",
               "--nodes=1",
               "--ntasks=1",
               "--relative=0",
               os::installed_file("muster"),
               "stacks"};
  if (as_json) line.emplace_back("--json");
  execv(srun->c_str(), os::argv_of(line).data());
}

/// A number is a job's, unless it is that of one of the user's leaders on this host.
Result<verdict::JobStacks> find_stacks(const Strings& operands, bool as_json) {
  if (operands.size() > 1) return fail({.cause = "muster stacks takes one job or process id"});
  if (operands.empty()) return only_leader().and_then(launch::ask_for_stacks).map(as_job_stacks);
  if (const auto pid = parse_integer<pid_t>(operands[0]);
      pid && std::ranges::count(launch::running_leaders(), *pid) != 0)
    return launch::ask_for_stacks(*pid).map(as_job_stacks);

  const auto name = command::parse_job_operand(operands[0]);
  if (!name) return fail(name.error());
  auto cluster = command::open_cluster();
  if (!cluster) return fail(cluster.error());
  auto stacks = cluster->exists() ? client::stacks_of_job(*cluster, *name) : not_found("");
  if (stacks || stacks.error().kind != Error::Kind::kNotFound) return stacks;
  if (cluster->location().is_personal()) ask_through_slurm(operands[0], as_json);
  return fail(
      {.cause = fmt::format("{} is not a job, and not a muster run of yours with running ranks",
                            operands[0]),
       .remedy = "muster jobs lists the jobs"});
}

}  // namespace

int stacks(const Strings& arguments) {
  bool as_json = false;
  const command::Syntax syntax{
      .command = "muster stacks",
      .usage = "[--json] [JOB | PID]",
      .about =
          "Shows where the ranks of a running job are, with equal stacks merged and the odd\n"
          "rank first. With no JOB it asks your muster run on this host, and PID says which\n"
          "if you have several.",
      .options = {{"json", 0, "", "print JSON", command::set_flag(as_json)}},
      .examples = "muster stacks 1234\nmuster stacks"};
  const auto operands = command::parse_options(syntax, arguments);
  if (!operands) return command::complain(operands.error());
  const auto found = find_stacks(*operands, as_json);
  if (!found) return command::complain(found.error(), 1);
  as_json ? fmt::print("{}", Json(stacks_json(*found)).text()) : print_stacks(*found);
  for (const std::string& note : found->notes) command::say(note);
  if (found->groups.empty()) command::say("nothing runs in it just now");
  return 0;
}

}  // namespace muster::cli
