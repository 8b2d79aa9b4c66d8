#pragma once

#include <map>
#include <set>

#include "farm/list/task_list.h"
#include "verdict/judge.h"

namespace muster::farm {

/// The verdict on a task that did not succeed. Its summary completes "task 7 ...", and names no
/// host, so that tasks which failed alike have the same one.
verdict::Verdict judge_task(const wire::TaskEnd& end, const wire::Needs& needs,
                            const verdict::ReadLog& read_log);

/// Whether the same task might well succeed on another host.
bool may_be_fault_of_host(const verdict::Verdict& verdict);

/// A farm's failures, grouped by verdict.
class Failures {
 public:
  void add(TaskId task, const verdict::Verdict& verdict);

  /// The largest groups first.
  std::string render(const TaskList& tasks) const;
  Json::Array to_json() const;

 private:
  struct Group {
    verdict::Verdict verdict;  ///< That of `example`.
    TaskId example{};
    std::vector<std::uint32_t> numbers;
    std::set<std::string> hosts;
  };

  std::vector<const Group*> by_size() const;

  std::map<std::pair<verdict::Cause, std::string>, Group> groups_;
};

}  // namespace muster::farm
