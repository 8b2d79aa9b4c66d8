#include "farm/failures.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"

namespace muster::farm {
namespace {

using verdict::Cause;
using verdict::Verdict;

/// Beyond so many, failures are told apart only by their causes.
constexpr std::size_t kMaxGroups = 12;

std::string shortened(std::string text, std::size_t most, char at) {
  if (text.size() <= most) return text;
  text.resize(std::min(text.rfind(at, most), most));
  return text + at + "...";
}

/// An MPI task is a `muster run`, whose last line is its verdict: "muster: SUMMARY [CAUSE, BLAME]".
std::optional<Verdict> verdict_of_inner_run(std::string_view stderr_tail) {
  constexpr std::string_view kPrefix = "muster: ";
  std::optional<Verdict> found;
  for (const std::string_view line : split(stderr_tail, '\n')) {
    const std::size_t tag = line.rfind(" [");
    if (found && line.starts_with("  next:")) found->advice = trim(cut(line, ':').second);
    if (!line.starts_with(kPrefix) || !line.ends_with(']') || tag == std::string_view::npos)
      continue;
    const auto cause =
        from_label<verdict::Cause>(cut(cut(line.substr(tag + 2), ']').first, ',').first);
    if (!cause) continue;
    found = {.cause = *cause,
             .summary = "failed under MPI",
             .evidence = {{std::string(line.substr(kPrefix.size(), tag - kPrefix.size()))}}};
  }
  return found;
}

}  // namespace

Verdict judge_task(const wire::TaskEnd& end, const wire::Needs& needs,
                   const verdict::ReadLog& read_log) {
  if (end.exceeded == wire::TaskEnd::Limit::kTime) {
    return {.cause = Cause::kTimeLimit,
            .summary = "reached the time limit of " + format_duration(needs.time_limit),
            .advice = "raise --time-limit"};
  }
  if (end.exceeded == wire::TaskEnd::Limit::kMemory) {
    return {.cause = Cause::kOutOfMemory,
            .summary = "used more memory than the limit of " + format_bytes(needs.memory_bytes),
            .advice = "raise --memory"};
  }
  if (end.status.ok() && !end.killed.empty()) {
    return {.cause = Cause::kAppExit,
            .summary = "left work running in the background, which was killed",
            .advice = "end the task with `wait`, or start a daemon with setsid and no output",
            .evidence = {{"it was " + end.killed}}};
  }
  if (auto inner = verdict_of_inner_run(end.stderr_tail)) return std::move(*inner);

  // A shell passes on its child's death as 128 + the signal.
  ExitStatus status = end.status;
  if (is_crash_signal(status.code - 128)) status = {.signal = status.code - 128};
  const verdict::RankReport report{.status = status,
                                   .problem = end.problem,
                                   .memory_kill = end.memory_kill,
                                   .stderr_tail = end.stderr_tail};
  Verdict verdict = judge_run({.rank_count = 1, .rank_records = {{report, "?"}}}, read_log).verdict;
  const std::string subject = fmt::format("{} on ? ", verdict::name_rank({}));
  if (verdict.summary.starts_with(subject)) verdict.summary.erase(0, subject.size());
  verdict.rank.reset();
  verdict.host.reset();
  if (end.problem) verdict.summary = "could not start: " + end.problem->text;
  if (verdict.cause == Cause::kAppExit) verdict.advice.clear();
  if (verdict.cause == Cause::kOutOfMemory) {
    verdict.advice = "say what each task needs with --memory, so that fewer run at once";
  }
  return verdict;
}

bool may_be_fault_of_host(const Verdict& verdict) {
  return blame_of(verdict) == verdict::Blame::kMachine || verdict.cause == Cause::kMissingProgram ||
         verdict.cause == Cause::kMissingLibrary || verdict.cause == Cause::kIllegalInstruction;
}

void Failures::add(TaskId task, const Verdict& verdict) {
  std::pair key(verdict.cause, verdict.summary);
  if (groups_.size() >= kMaxGroups && !groups_.contains(key)) key.second = "failed in other ways";
  Group& group = groups_[key];
  if (group.numbers.empty() || task < group.example) {
    group.example = task;
    group.verdict = verdict;
    group.verdict.summary = key.second;
    group.verdict.host.reset();
  }
  group.numbers.push_back(number(task) + 1);
  if (verdict.host) group.hosts.insert(*verdict.host);
}

std::vector<const Failures::Group*> Failures::by_size() const {
  std::vector<const Group*> sorted;
  for (const auto& [key, group] : groups_) sorted.push_back(&group);
  const std::vector<verdict::Cause> causes = verdict::all_causes();
  std::ranges::stable_sort(sorted, {}, [&](const Group* group) {
    return std::pair(-std::ssize(group->numbers), std::ranges::find(causes, group->verdict.cause));
  });
  return sorted;
}

std::string Failures::render(const TaskList& tasks) const {
  std::string text;
  for (const Group* group : by_size()) {
    Verdict verdict = group->verdict;
    const std::size_t count = group->numbers.size();
    if (count > 1 && verdict.summary.starts_with("was ")) verdict.summary.replace(0, 3, "were");
    verdict.summary = fmt::format("{} {}", count_of(count, "task"), verdict.summary);
    const std::string rendered = verdict::render(verdict);
    const auto [headline, details] = cut(rendered, '\n');
    const std::string hosts = fold_hosts(Strings(group->hosts.begin(), group->hosts.end()));
    const std::string place = tasks.place_of(group->example);  // A line of a file, or an option.
    const std::string first =
        fmt::format("{}{}: {}", number(group->example) + 1,
                    place.starts_with("--") ? "" : ", at " + place, tasks.text_of(group->example));
    text += fmt::format("{}\n  tasks:    {}{}\n  first:    {}\n{}", headline,
                        shortened(fold_numbers(group->numbers), 60, ','),
                        hosts.empty() ? "" : " on " + printable(shortened(hosts, 60, ',')),
                        printable(shortened(first, 200, ' ')), details);
  }
  return text;
}

Json::Array Failures::to_json() const {
  Json::Array groups;
  for (const Group* group : by_size()) {
    Verdict verdict = group->verdict;
    verdict.hosts.assign(group->hosts.begin(), group->hosts.end());
    if (verdict.hosts.size() == 1) verdict.host = verdict.hosts.front();
    Json::Object object = verdict::to_json(verdict);
    object.emplace_back("count", group->numbers.size());
    object.emplace_back("tasks", fold_numbers(group->numbers));
    groups.emplace_back(std::move(object));
  }
  return groups;
}

}  // namespace muster::farm
