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

/// A message without its numbers, paths and quoted names.
std::string gist_of(std::string_view text) {
  std::string gist;
  for (const std::string_view word : words(text)) {
    const std::string_view inner = word.substr(0, word.find_last_not_of(".,:;") + 1);
    if (inner.find_first_of("0123456789/._'\"`") == inner.npos) gist.append(" ").append(inner);
  }
  return gist;
}

/// The rank and its host differ from task to task, and would keep like failures apart.
Verdict of_inner_run(Verdict inner) {
  inner.evidence = {{std::exchange(inner.summary, "failed under MPI")}};
  inner.rank.reset();
  inner.hosts = inner.fallout = inner.notes = Strings{};
  return inner;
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
  // An MPI task is a `muster run`, which has printed its verdict.
  verdict::Reading reading = read_log(end.tails, verdict::End::kFailed);
  if (reading.is_of_launch) return of_inner_run(std::move(reading.verdict));

  // A shell passes on its child's death as 128 + the signal.
  ExitStatus status = end.status;
  if (is_crash_signal(status.code - 128)) status = {.signal = status.code - 128};
  const verdict::RankReport report{
      .status = status, .problem = end.problem, .memory_kill = end.memory_kill};
  const verdict::RunRecord record{
      .rank_count = 1, .rank_records = {{report, "?"}}, .outputs = {{{}, {.tails = end.tails}}}};
  Verdict verdict = judge_run(record, [&](auto...) { return reading; }).verdict;
  // What was merely printed last does not tell one kind of failure from another.
  if (const std::string said = verdict::take_incidental_words(verdict); !said.empty())
    verdict.evidence = {{"it last said: " + said}};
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
  // A full disk may be anybody's doing, but another host may have room.
  const bool is_of_machine = verdict::usual_blame(verdict.cause) == verdict::Blame::kMachine ||
                             verdict::blame_of(verdict) == verdict::Blame::kMachine;
  return is_of_machine || verdict.cause == Cause::kMissingProgram ||
         verdict.cause == Cause::kMissingLibrary || verdict.cause == Cause::kIllegalInstruction;
}

void Failures::add(TaskId task, const Verdict& verdict) {
  // Tasks that fail alike mostly name inputs and values of their own.
  std::pair key(verdict.cause, verdict.summary + gist_of(verdict.last_words));
  const bool is_other = groups_.size() >= kMaxGroups && !groups_.contains(key);
  if (is_other) key.second = "failed in other ways";
  Group& group = groups_[key];
  if (group.numbers.empty() || task < group.example) {
    group.example = task;
    group.verdict = verdict;
    if (is_other) group.verdict.summary = key.second + ", such as";
    if (is_other && verdict.last_words.empty()) group.verdict.summary = key.second;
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
