#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/units.h"
#include "resource/amounts.h"

namespace muster::farm {

/// Identifies a host from its joining the farm until it leaves. A host that comes back is a new
/// worker.
enum class WorkerId : std::uint32_t {};

/// Each of a worker's slots counts as a CPU.
using resource::Amounts;

/// Decides which task runs where, and whose fault a failure is. Every task ends in exactly one
/// success or one Fail, and is never with two workers at once.
///
/// It does no I/O and reads no clock: the caller reports events, then calls `advance` and performs
/// the effects in order. It should also call `advance` several times a second.
class Scheduler {
 public:
  /// A task that has been running on so many hosts as they went is not given another.
  static constexpr std::uint32_t kMaxLosses = 5;

  /// A host is set aside for this long, and twice as long each further time. Its failures may have
  /// been an outage's, which had ended when their tasks ran elsewhere.
  static constexpr Duration kTimeAside = 10min;

  struct Assign {
    WorkerId worker;
    std::vector<TaskId> tasks;
  };
  struct Fail {
    enum class Why : std::uint8_t { kItsOwnFault, kLostTooOften, kFitsNoHost };
    TaskId task;
    Why why;
  };
  struct SetAside {
    WorkerId worker;
    std::uint32_t failures;
  };
  struct TakeBack {
    WorkerId worker;
  };
  using Effect = std::variant<Assign, Fail, SetAside, TakeBack>;

  explicit Scheduler(std::uint32_t retries) : retries_(retries) {}

  /// Of the tasks that have never run, the one with the lowest id goes first.
  void add(TaskId task, const Amounts& takes);

  void on_joined(WorkerId id, const Amounts& capacity);
  void on_succeeded(WorkerId id, TaskId task, double seconds);

  /// With `may_be_host`, the task has one free try on another host.
  void on_failed(WorkerId id, TaskId task, bool may_be_host);

  /// The worker has not run this task, and will not. The task gets its place back.
  void on_returned(WorkerId id, TaskId task);

  /// The worker gets nothing more. Its tasks may still be running, until `on_gone`.
  void on_leaving(WorkerId id);
  void on_gone(WorkerId id);

  /// While more workers are about to come, nothing is concluded from their absence.
  void expect_more(bool expects) { expects_more_ = expects; }

  [[nodiscard]] std::vector<Effect> advance(Duration now);

  bool is_with(WorkerId id, TaskId task) const;
  bool is_busy(WorkerId id) const {
    return workers_.contains(id) && !workers_.at(id).tasks.empty();
  }
  bool is_over() const { return unsettled_ == 0; }
  std::size_t assigned() const { return assigned_; }
  std::uint64_t waiting_slots() const;

  /// How many of its failures count against the task.
  std::uint32_t failures_of(TaskId task) const;

 private:
  enum class WorkerState : std::uint8_t { kWorking, kOnProbation, kSetAside, kLeaving };

  struct Assignment {
    TaskId task;
    Amounts takes;
    Duration since;
  };

  struct Worker {
    Amounts capacity;
    Amounts used;
    WorkerState state = WorkerState::kWorking;
    std::deque<Assignment> tasks;
    double mean_seconds = 0;
    std::uint32_t samples = 0;
    Duration rests_until{};

    bool has_succeeded = false;
    Duration time_aside = kTimeAside;
    std::uint32_t streak = 0;                  ///< Failures since its last success.
    std::uint32_t streak_limit = 3;            ///< The streak that puts it on probation.
    std::uint32_t successes_elsewhere = 0;     ///< Of the tasks in the streak.
    std::vector<TaskId> unconfirmed_failures;  ///< The streak's tasks that have not run again yet.

    bool is_in_service() const {
      return state == WorkerState::kWorking || state == WorkerState::kOnProbation;
    }
    bool can_fit(const Amounts& takes) const;
  };

  /// What is known of a task that has failed or been lost.
  struct TaskHistory {
    Amounts takes;
    std::uint32_t failures = 0;
    std::uint32_t losses = 0;
    std::optional<WorkerId> failed_on;
    bool is_parked = false;  ///< It has no try left, and waits until its host is cleared.
    bool is_probe = false;   ///< It runs once more on a healthy host, to test the one it failed on.
    bool must_move = false;
    bool had_free_try = false;
  };

  // scheduler.cc decides which worker gets which task.
  void feed(WorkerId id, Worker& worker);
  std::optional<Assignment> take_again(WorkerId id, const Worker& worker);
  std::optional<Assignment> take_fresh(Worker& worker);
  bool may_run_again(WorkerId id, const Worker& worker, const TaskHistory& history) const;
  std::uint32_t tasks_ahead_for(const Worker& worker) const;
  bool is_better_left_to_others(const Worker& worker, const Amounts& takes) const;
  std::optional<Amounts> release(WorkerId id, TaskId task);
  void fail_unfit();
  void fail(TaskId task, Fail::Why why);

  // probation.cc decides whose fault a failure is.
  bool has_other_worker(WorkerId id) const;
  void on_probe_ended(TaskId task, bool succeeded_elsewhere);
  void assess(WorkerId id);
  void clear(WorkerId id);
  void discount_failures_of(Worker& worker);
  void end_probations();
  void take_back_hosts();

  std::uint32_t retries_;
  Duration now_{};
  bool expects_more_ = false;
  std::map<Amounts, std::priority_queue<TaskId, std::vector<TaskId>, std::greater<>>> fresh_;
  std::size_t fresh_count_ = 0;
  std::list<TaskId> again_;
  std::map<TaskId, TaskHistory> histories_;
  std::map<WorkerId, Worker> workers_;
  std::set<WorkerId> needing_tasks_;
  std::multimap<Duration, WorkerId> aside_until_;
  std::set<Amounts> capacities_seen_;
  std::uint64_t total_slots_ = 0;
  std::size_t assigned_ = 0;
  std::size_t unsettled_ = 0;
  std::vector<Effect> effects_;
};

}  // namespace muster::farm
