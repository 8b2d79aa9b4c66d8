#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "verdict/judge.h"

namespace muster::verdict {
namespace {

struct Group {
  HostProblem problem;
  Strings hosts;
};

std::vector<Group> group_by_problem(std::span<const AbsentHost> absent) {
  std::map<std::string, Group> by_text;
  for (const auto& [host, problem] : absent) {
    by_text.try_emplace(problem.text, Group{problem}).first->second.hosts.push_back(host);
  }
  std::vector<Group> groups;
  groups.reserve(by_text.size());
  for (auto& [text, group] : by_text) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), [](const Group& g) { return g.hosts.size(); });
  return groups;
}

std::string usual_advice(Cause cause) {
  if (cause == Cause::kMissingLibrary) {
    return "load the module that has it, or add its folder to LD_LIBRARY_PATH";
  }
  if (cause == Cause::kMissingProgram) return "check the spelling, and that every host has it";
  return "add hosts and hold some back with --spares, or allow a smaller job with --shrink; tell "
         "the site's administrators which hosts failed";
}

}  // namespace

int exit_code_for(Cause cause) {
  if (cause == Cause::kMissingProgram || cause == Cause::kMissingLibrary) return kExitMissing;
  if (cause == Cause::kTooFewSlots) return kExitBadUsage;
  return usual_blame(cause) == Blame::kMachine ? kExitMachinesFailed : 1;
}

Strings fold_problems(std::span<const AbsentHost> absent) {
  constexpr std::size_t kMaxLines = 8;
  const std::vector<Group> groups = group_by_problem(absent);
  Strings lines;
  Strings others;
  for (const Group& group : groups) {
    if (lines.size() < kMaxLines) {
      lines.push_back(fmt::format("{}: {}", fold_hosts(group.hosts), group.problem.text));
    } else {
      others.insert(others.end(), group.hosts.begin(), group.hosts.end());
    }
  }
  if (!others.empty()) lines.push_back(fmt::format("{}: other problems", fold_hosts(others)));
  return lines;
}

Judgement judge_roll_call(std::span<const AbsentHost> absent, std::size_t hosts_called,
                          const std::function<std::string(const HostProblem&)>& where_is) {
  const std::vector<Group> groups = group_by_problem(absent);
  const HostProblem& problem = groups.front().problem;
  Verdict verdict{.cause = problem.cause};
  for (const AbsentHost& host : absent) {
    if (host.problem.cause == problem.cause) verdict.hosts.push_back(host.host);
  }
  if (verdict.hosts.size() == 1) verdict.host = verdict.hosts.front();

  const std::string share =
      hosts_called > 1 ? fmt::format(" ({} of {} hosts)", verdict.hosts.size(), hosts_called) : "";
  const bool is_unreachable = problem.cause == Cause::kLaunchConnect && !problem.is_of_login;
  if (problem.is_bad_name) {
    verdict.blame = Blame::kRequest;
    verdict.summary = fmt::format("there is no host named {}", fold_hosts(groups.front().hosts));
  } else if (is_unreachable) {
    verdict.summary = fmt::format("{}{} did not answer the roll call, so no rank was started",
                                  fold_hosts(verdict.hosts), share);
  } else {
    verdict.summary = fmt::format("{}, on {}{}", problem.text, fold_hosts(groups.front().hosts),
                                  groups.size() == 1 ? share : "");
  }
  if (problem.is_of_login) verdict.blame = Blame::kRequest;
  if (is_unreachable || groups.size() > 1) {
    for (std::string& line : fold_problems(absent)) verdict.evidence.push_back({std::move(line)});
  }
  verdict.advice = problem.missing.empty() ? "" : where_is(problem);
  if (verdict.advice.empty()) verdict.advice = problem.advice;
  if (verdict.advice.empty()) verdict.advice = usual_advice(problem.cause);
  return {verdict, problem.is_bad_name ? kExitBadUsage : exit_code_for(problem.cause)};
}

}  // namespace muster::verdict
