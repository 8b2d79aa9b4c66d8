// This file decides whose fault a failure is. A task's last failure stands only once its host has
// been cleared, by a success or by probation. A host that fails several tasks in a row gets no more
// until some of those have run elsewhere: if they succeed there it is set aside, and none of its
// failures count.
#include <algorithm>

#include "farm/schedule/scheduler.h"

namespace muster::farm {
namespace {

constexpr std::uint32_t kMaxProbes = 3;
constexpr std::uint32_t kSuccessesToSetAside = 2;

/// A host's streak limit doubles each time it passes probation, so that a list of bad tasks costs
/// few extra runs.
constexpr std::uint32_t kMaxStreakLimit = 384;

}  // namespace

bool Scheduler::has_other_worker(WorkerId id) const {
  return expects_more_ || std::ranges::any_of(workers_, [&](const auto& entry) {
           return entry.first != id && entry.second.is_in_service();
         });
}

void Scheduler::on_failed(WorkerId id, TaskId task, bool may_be_host) {
  const auto takes = release(id, task);
  if (!takes) return;
  Worker& worker = workers_.at(id);
  TaskHistory& history = histories_[task];
  history.takes = *takes;
  if (!worker.is_in_service()) return again_.push_back(task);

  on_probe_ended(task, false);
  if (history.is_probe) return fail(task, Fail::Why::kItsOwnFault);
  const bool is_repeat = std::exchange(history.failed_on, id) == id;
  const bool is_alone = !has_other_worker(id);
  history.must_move = may_be_host && !is_alone && !std::exchange(history.had_free_try, true);
  if (!history.must_move) ++history.failures;
  if (history.failures <= retries_) {
    again_.push_back(task);
  } else if (is_alone) {
    return fail(task, Fail::Why::kItsOwnFault);
  } else {
    history.is_parked = true;
  }
  if (is_alone) return;
  worker.unconfirmed_failures.push_back(task);
  if (!is_repeat || worker.streak == 0) ++worker.streak;
  assess(id);
}

void Scheduler::on_probe_ended(TaskId task, bool succeeded_elsewhere) {
  const std::optional<WorkerId> id = histories_.at(task).failed_on;
  if (!id || !workers_.contains(*id)) return;
  Worker& suspect = workers_.at(*id);
  if (std::erase(suspect.unconfirmed_failures, task) == 0) return;
  if (succeeded_elsewhere) ++suspect.successes_elsewhere;
  assess(*id);
}

void Scheduler::assess(WorkerId id) {
  Worker& worker = workers_.at(id);
  if (worker.streak < worker.streak_limit || !worker.is_in_service()) return;
  if (worker.successes_elsewhere >= kSuccessesToSetAside && has_other_worker(id)) {
    worker.state = WorkerState::kSetAside;
    aside_until_.emplace(now_ + std::exchange(worker.time_aside, 2 * worker.time_aside), id);
    effects_.emplace_back(SetAside{id, worker.streak});
    return discount_failures_of(worker);
  }
  if (std::exchange(worker.state, WorkerState::kOnProbation) == WorkerState::kWorking) {
    // The latest tasks are the probes, since the host may have gone bad during the streak.
    std::uint32_t called = 0;
    for (auto task = worker.unconfirmed_failures.rbegin();
         task != worker.unconfirmed_failures.rend(); ++task) {
      TaskHistory& history = histories_.at(*task);
      if (!history.is_parked || called++ >= kMaxProbes) continue;
      history.is_parked = false;
      history.is_probe = true;
      again_.push_front(*task);
    }
  }
  const auto is_parked = [this](TaskId task) { return histories_.at(task).is_parked; };
  if (std::ranges::all_of(worker.unconfirmed_failures, is_parked)) clear(id);
}

void Scheduler::clear(WorkerId id) {
  Worker& worker = workers_.at(id);
  for (const TaskId task : std::exchange(worker.unconfirmed_failures, {})) {
    const TaskHistory& history = histories_.at(task);
    if (history.is_parked || (history.is_probe && again_.remove(task) != 0)) {
      fail(task, Fail::Why::kItsOwnFault);
    }
  }
  worker.streak = worker.successes_elsewhere = 0;
  if (worker.state != WorkerState::kOnProbation) return;
  worker.state = WorkerState::kWorking;
  worker.streak_limit = std::min(2 * worker.streak_limit, kMaxStreakLimit);
  needing_tasks_.insert(id);
}

void Scheduler::discount_failures_of(Worker& worker) {
  for (const TaskId task : std::exchange(worker.unconfirmed_failures, {})) {
    TaskHistory& history = histories_.at(task);
    if (!history.must_move) --history.failures;
    history.is_probe = false;
    if (std::exchange(history.is_parked, false)) again_.push_back(task);
  }
}

void Scheduler::take_back_hosts() {
  while (!aside_until_.empty() && aside_until_.begin()->first <= now_) {
    const WorkerId id = aside_until_.extract(aside_until_.begin()).mapped();
    if (!workers_.contains(id) || workers_.at(id).state != WorkerState::kSetAside) continue;
    Worker& worker = workers_.at(id);
    worker.state = WorkerState::kWorking;
    worker.has_succeeded = false;
    clear(id);
    needing_tasks_.insert(id);
    effects_.emplace_back(TakeBack{id});
  }
}

/// Nothing is running, so no further evidence will come, unless a new host brings it.
void Scheduler::end_probations() {
  for (auto& [id, worker] : workers_) {
    const bool is_on_probation = worker.state == WorkerState::kOnProbation;
    if (worker.state == WorkerState::kWorking || (is_on_probation && !expects_more_)) clear(id);
  }
  if (expects_more_) return;
  again_.remove_if([this](TaskId task) {
    if (!histories_.at(task).is_probe) return false;
    fail(task, Fail::Why::kItsOwnFault);
    return true;
  });
}

}  // namespace muster::farm
