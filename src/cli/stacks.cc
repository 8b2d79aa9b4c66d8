#include "verdict/stacks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "cli/commands.h"
#include "command/options.h"
#include "launch/control.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::cli {
namespace {

std::string arguments_of(pid_t pid) {
  const std::string line = os::read_or_empty(fmt::format("/proc/{}/cmdline", pid));
  const std::vector<std::string_view> all = split(line, '\0');
  // The portable build may have put a loader's five words first: see portable/starter.cc.
  const std::ptrdiff_t own = all.size() > 6 && all[1] == "--library-path" ? 6 : 1;
  return join(Strings(all.begin() + std::min(own, std::ssize(all)), all.end()), " ");
}

Result<pid_t> choose_leader(const Strings& operands) {
  if (operands.size() > 1) return fail({.cause = "muster stacks takes one process id"});
  if (!operands.empty()) {
    return parse_count(operands[0], 1, INT32_MAX).map([](auto id) {
      return static_cast<pid_t>(id);
    });
  }
  const std::vector<pid_t> leaders = launch::running_leaders();
  if (leaders.size() == 1) return leaders.front();
  if (leaders.empty()) {
    return fail({.cause = fmt::format("you have no muster run going on {}", os::host_name()),
                 .remedy = "ask on the host that it was started on, which is a batch job's first"});
  }
  Strings choices;
  for (const pid_t leader : leaders) {
    choices.push_back(fmt::format("{} ({})", leader, trim(arguments_of(leader).substr(0, 60))));
  }
  return fail(
      {.cause = "you have several jobs here", .remedy = "name one of " + join(choices, ", ")});
}

void print_groups(const wire::RankSamples& answer, bool as_json) {
  std::map<ProcessId, std::string> host_of;
  for (std::size_t i = 0; i < answer.samples.size(); ++i)
    host_of[answer.samples[i].process] = answer.hosts.at(i);
  const std::vector<verdict::StackGroup> groups = verdict::merge_stacks(answer.samples);
  const auto odd = verdict::odd_one_out(groups);

  Json::Array listed;
  for (const verdict::StackGroup& group : groups) {
    std::set<std::string> unique_hosts;
    Json::Array ranks;
    for (const ProcessId process : group.processes) {
      unique_hosts.insert(host_of[process]);
      ranks.emplace_back(Json::Object{{"world", number(process.world)},
                                      {"rank", number(process.rank)},
                                      {"host", host_of[process]}});
    }
    const bool is_odd = group.processes.front() == odd;
    Strings lines = verdict::stack_lines(group.stack);
    listed.emplace_back(Json::Object{{"ranks", ranks}, {"odd_one_out", is_odd}, {"stack", lines}});
    if (as_json) continue;

    const Strings hosts(unique_hosts.begin(), unique_hosts.end());
    fmt::print("{} on {}{}\n", verdict::name_ranks(group.processes), fold_hosts(hosts),
               is_odd ? "  <-- the odd one out" : "");
    if (lines.empty())
      lines = {"(no stack: a debugger has it, ptrace is forbidden, or the host is silent)"};
    for (const std::string& line : lines) fmt::print("  {}\n", printable(line));
  }
  if (as_json) fmt::print("{}", Json(listed).text());
}

}  // namespace

int stacks(const Strings& arguments) {
  bool as_json = false;
  const command::Syntax syntax{
      .command = "muster stacks",
      .usage = "[--json] [PID]",
      .about =
          "Shows where the ranks of a running job are, with equal stacks merged and the odd\n"
          "rank first. PID is that of the muster run, if you have several on this host.",
      .options = {{"json", 0, "", "print JSON", command::set_flag(as_json)}},
      .examples = "muster stacks\nsrun --jobid 1234 --overlap -N1 -n1 -r0 muster stacks"};
  const auto operands = command::parse_options(syntax, arguments);
  if (!operands) return command::complain(operands.error());
  const auto answer = choose_leader(*operands).and_then(launch::ask_for_stacks);
  if (!answer) return command::complain(answer.error(), 1);
  print_groups(*answer, as_json);
  return 0;
}

}  // namespace muster::cli
