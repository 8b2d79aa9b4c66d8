#include "farm/task_results.h"

#include <fmt/core.h>

namespace muster::farm {
namespace {

constexpr std::size_t kMaxRecordedCommand = 1000;

}  // namespace

TaskResults::TaskResults(const TaskList& tasks, const Journal& journal,
                         JournalWriter& journal_writer, Console& console,
                         const verdict::ReadLog& read_log)
    : tasks_(tasks),
      journal_writer_(journal_writer),
      console_(console),
      read_log_(read_log),
      counts_{.tasks = tasks.size(), .done = journal.done} {}

void TaskResults::on_output(const wire::TaskOutput& output) {
  auto& [out, err] = printed_[output.task];
  journal_writer_.store(output.out, out);
  journal_writer_.store(output.err, err);
}

TaskRecord TaskResults::record_of(TaskId task) const {
  return {.key = tasks_.keys()[number(task)],
          .task = task,
          .command = tasks_.text_of(task).substr(0, kMaxRecordedCommand)};
}

TaskRecord TaskResults::record_of(const wire::TaskEnd& end, const std::string& host) {
  on_output(end.rest);
  TaskRecord record = record_of(end.rest.task);
  record.is_done = end.ok();
  record.time = Duration(end.microseconds / 1000);
  record.host = host;
  record.exit_code = end.status.shell_code();
  std::tie(record.out, record.err) = std::move(printed_.extract(record.task).mapped());
  return record;
}

void TaskResults::on_succeeded(const wire::TaskEnd& end, const std::string& host) {
  last_failures_.erase(end.rest.task);
  ++counts_.done;
  settle(record_of(end, host));
}

const verdict::Verdict& TaskResults::on_failed(const wire::TaskEnd& end, const std::string& host) {
  auto& [record, verdict] = last_failures_[end.rest.task];
  record = record_of(end, host);
  verdict = judge_task(end, tasks_.needs_of(record.task), read_log_);
  verdict.host = host;
  return verdict;
}

void TaskResults::on_fail(const Scheduler::Fail& fail) {
  using Why = Scheduler::Fail::Why;
  auto [record, verdict] = std::move(last_failures_[fail.task]);
  last_failures_.erase(fail.task);
  if (fail.why != Why::kItsOwnFault) {
    record = record_of(fail.task);
    record.exit_code = verdict::kExitMachinesFailed;
  }
  if (fail.why == Why::kLostTooOften) {
    verdict = {.cause = verdict::Cause::kNodeFailure,
               .summary = fmt::format("lost the host {} times over", Scheduler::kMaxLosses),
               .advice = "see whether it brings hosts down, or is longer than an allocation"};
  } else if (fail.why == Why::kFitsNoHost) {
    const wire::Needs& needs = tasks_.needs_of(fail.task);
    verdict = {
        .cause = verdict::Cause::kTooFewSlots,
        .summary = fmt::format("asked for {}, which no host has",
                               describe_resources(needs.slots(), needs.memory_bytes, needs.gpus)),
        .advice = "ask for less, or give each host more slots with -j"};
  }
  record.cause = label(verdict.cause);
  record.summary = verdict.headline();
  ++counts_.failed;
  failures_.add(fail.task, verdict);
  settle(std::move(record));
}

void TaskResults::settle(TaskRecord record) {
  journal_writer_.record(record);
  if (console_.would_show(record)) unshown_.push_back(std::move(record));
}

void TaskResults::commit() {
  if (unshown_.empty()) return journal_writer_.commit();
  journal_writer_.commit([this, records = std::exchange(unshown_, {})] {
    for (const TaskRecord& record : records) console_.show(record);
  });
}

}  // namespace muster::farm
