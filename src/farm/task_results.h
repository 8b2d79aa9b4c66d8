#pragma once

#include <map>
#include <optional>

#include "farm/console.h"
#include "farm/failures.h"
#include "farm/journal/writer.h"
#include "farm/progress.h"
#include "farm/schedule/scheduler.h"

namespace muster::farm {

/// Stores the tasks' output, records how they ended, shows them and counts them. A task's output is
/// shown only once it is recorded, and only for the try that counts.
class TaskResults {
 public:
  TaskResults(const TaskList& tasks, const Journal& journal, JournalWriter& journal_writer,
              Console& console, const verdict::ReadLog& read_log);

  /// Forgets what an earlier try has printed.
  void on_assigned(TaskId task) { printed_.erase(task); }

  void on_output(const wire::TaskOutput& output);
  void on_succeeded(const wire::TaskEnd& end, const std::string& host);

  /// Holds the failure until the scheduler says that it is final.
  const verdict::Verdict& on_failed(const wire::TaskEnd& end, const std::string& host);
  void on_fail(const Scheduler::Fail& fail);

  /// Writes all that has been reported to the journal.
  void commit();

  const Counts& counts() const { return counts_; }
  const Failures& failures() const { return failures_; }

 private:
  TaskRecord record_of(TaskId task) const;
  TaskRecord record_of(const wire::TaskEnd& end, const std::string& host);
  void settle(TaskRecord record);

  const TaskList& tasks_;
  JournalWriter& journal_writer_;
  Console& console_;
  const verdict::ReadLog& read_log_;
  Counts counts_;
  Failures failures_;
  std::map<TaskId, std::pair<StoredStream, StoredStream>> printed_;
  std::map<TaskId, std::pair<TaskRecord, verdict::Verdict>> last_failures_;
  std::vector<TaskRecord> unshown_;
};

}  // namespace muster::farm
