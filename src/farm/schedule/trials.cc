// Whose fault a failure is. A task's last failure stands only once its host has been cleared, by a
// success or by a trial. A host that fails several tasks in a row gets no more until some of those
// have run elsewhere: if they succeed there it is set aside, and none of its failures count.
#include <algorithm>

#include "farm/schedule/scheduler.h"

namespace muster::farm {
namespace {

constexpr std::uint32_t kWitnesses = 3;
constexpr std::uint32_t kProofsNeeded = 2;

/// Patience doubles at each acquittal, so that a list of bad tasks costs few extra runs.
constexpr std::uint32_t kMaxPatience = 384;

}  // namespace

bool Scheduler::has_colleague(WorkerId id) const {
  return expects_more_ || std::ranges::any_of(workers_, [&](const auto& entry) {
           return entry.first != id && entry.second.standing <= Standing::kOnTrial;
         });
}

void Scheduler::on_failed(WorkerId id, TaskId task, bool may_be_host) {
  const auto takes = release(id, task);
  if (!takes) return;
  Worker& worker = workers_.at(id);
  Trouble& trouble = troubles_[task];
  trouble.takes = *takes;
  if (worker.standing > Standing::kOnTrial) return again_.push_back(task);

  hear_witness(task, false);
  if (trouble.is_witness) return fail(task, Fail::Why::kItsOwnFault);
  const bool is_repeat = std::exchange(trouble.failed_on, id) == id;
  const bool is_alone = !has_colleague(id);
  trouble.must_move = may_be_host && !is_alone && !std::exchange(trouble.had_free_try, true);
  if (!trouble.must_move) ++trouble.failures;
  if (trouble.failures <= retries_) {
    again_.push_back(task);
  } else if (is_alone) {
    return fail(task, Fail::Why::kItsOwnFault);
  } else {
    trouble.is_parked = true;
  }
  if (is_alone) return;
  worker.doubts.push_back(task);
  if (!is_repeat || worker.streak == 0) ++worker.streak;
  judge(id);
}

void Scheduler::hear_witness(TaskId task, bool succeeded_elsewhere) {
  const std::optional<WorkerId> id = troubles_.at(task).failed_on;
  if (!id || !workers_.contains(*id)) return;
  Worker& accused = workers_.at(*id);
  if (std::erase(accused.doubts, task) == 0) return;
  if (succeeded_elsewhere) ++accused.proofs;
  judge(*id);
}

void Scheduler::judge(WorkerId id) {
  Worker& worker = workers_.at(id);
  if (worker.streak < worker.patience || worker.standing > Standing::kOnTrial) return;
  if (worker.proofs >= kProofsNeeded && has_colleague(id)) {
    worker.standing = Standing::kSetAside;
    aside_until_.emplace(now_ + std::exchange(worker.time_aside, 2 * worker.time_aside), id);
    effects_.emplace_back(SetAside{id, worker.streak});
    return pardon_tasks_of(worker);
  }
  if (std::exchange(worker.standing, Standing::kOnTrial) == Standing::kWorking) {
    // The latest, for the host may have gone bad in the middle of the streak.
    std::uint32_t called = 0;
    for (auto task = worker.doubts.rbegin(); task != worker.doubts.rend(); ++task) {
      Trouble& trouble = troubles_.at(*task);
      if (!trouble.is_parked || called++ >= kWitnesses) continue;
      trouble.is_parked = false;
      trouble.is_witness = true;
      again_.push_front(*task);
    }
  }
  const auto is_parked = [this](TaskId task) { return troubles_.at(task).is_parked; };
  if (std::ranges::all_of(worker.doubts, is_parked)) clear(id);
}

void Scheduler::clear(WorkerId id) {
  Worker& worker = workers_.at(id);
  for (const TaskId task : std::exchange(worker.doubts, {})) {
    const Trouble& trouble = troubles_.at(task);
    if (trouble.is_parked || (trouble.is_witness && again_.remove(task) != 0)) {
      fail(task, Fail::Why::kItsOwnFault);
    }
  }
  worker.streak = worker.proofs = 0;
  if (worker.standing != Standing::kOnTrial) return;
  worker.standing = Standing::kWorking;
  worker.patience = std::min(2 * worker.patience, kMaxPatience);
  hungry_.insert(id);
}

void Scheduler::pardon_tasks_of(Worker& worker) {
  for (const TaskId task : std::exchange(worker.doubts, {})) {
    Trouble& trouble = troubles_.at(task);
    if (!trouble.must_move) --trouble.failures;
    trouble.is_witness = false;
    if (std::exchange(trouble.is_parked, false)) again_.push_back(task);
  }
}

void Scheduler::take_back_hosts() {
  while (!aside_until_.empty() && aside_until_.begin()->first <= now_) {
    const WorkerId id = aside_until_.extract(aside_until_.begin()).mapped();
    if (!workers_.contains(id) || workers_.at(id).standing != Standing::kSetAside) continue;
    Worker& worker = workers_.at(id);
    worker.standing = Standing::kWorking;
    worker.has_succeeded = false;
    clear(id);
    hungry_.insert(id);
    effects_.emplace_back(TakeBack{id});
  }
}

/// Nothing is running, so no further evidence will come, unless a new host brings it.
void Scheduler::end_trials() {
  for (auto& [id, worker] : workers_) {
    const bool is_on_trial = worker.standing == Standing::kOnTrial;
    if (worker.standing == Standing::kWorking || (is_on_trial && !expects_more_)) clear(id);
  }
  if (expects_more_) return;
  again_.remove_if([this](TaskId task) {
    if (!troubles_.at(task).is_witness) return false;
    fail(task, Fail::Why::kItsOwnFault);
    return true;
  });
}

}  // namespace muster::farm
