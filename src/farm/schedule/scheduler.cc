// This file decides which worker gets which task. probation.cc decides what follows from a failure.
#include "farm/schedule/scheduler.h"

#include <algorithm>
#include <cmath>

namespace muster::farm {
namespace {

/// Tasks that are short beside a message's round trip are sent ahead, this much work at a time.
constexpr double kShortTaskSeconds = 0.01;
constexpr double kSecondsAhead = 0.08;
constexpr double kMaxAheadPerSlot = 64;

constexpr std::uint32_t kSamplesToTrust = 2;
constexpr std::uint32_t kSamplesRemembered = 16;

/// A smaller difference between two hosts is more likely one between the tasks that they have had.
constexpr double kClearlyFaster = 1.3;

/// The end is near when no more than so many tasks wait for each slot.
constexpr std::uint64_t kLastRounds = 16;
constexpr Duration kRest = 50ms;

const Amounts kOneSlot{.cpus = 1};

}  // namespace

bool Scheduler::Worker::can_fit(const Amounts& takes) const {
  Amounts with_it = used;
  return capacity.covers(with_it += takes);
}

void Scheduler::add(TaskId task, const Amounts& takes) {
  fresh_[takes].push(task);
  ++fresh_count_;
  ++unsettled_;
}

void Scheduler::on_joined(WorkerId id, const Amounts& capacity) {
  if (!workers_.try_emplace(id, Worker{.capacity = capacity}).second) return;
  total_slots_ += capacity.cpus;
  capacities_seen_.insert(capacity);
  needing_tasks_.insert(id);
}

bool Scheduler::is_with(WorkerId id, TaskId task) const {
  const auto worker = workers_.find(id);
  if (worker == workers_.end()) return false;
  const auto& tasks = worker->second.tasks;
  return std::ranges::find(tasks, task, &Assignment::task) != tasks.end();
}

std::optional<Amounts> Scheduler::release(WorkerId id, TaskId task) {
  if (!is_with(id, task)) return std::nullopt;
  Worker& worker = workers_.at(id);
  const auto held = std::ranges::find(worker.tasks, task, &Assignment::task);
  const Amounts takes = held->takes;
  worker.tasks.erase(held);
  worker.used -= takes;
  --assigned_;
  needing_tasks_.insert(id);
  return takes;
}

void Scheduler::on_succeeded(WorkerId id, TaskId task, double seconds) {
  if (!release(id, task)) return;
  --unsettled_;
  Worker& worker = workers_.at(id);
  worker.has_succeeded = true;
  worker.samples = std::min(worker.samples + 1, kSamplesRemembered);
  worker.mean_seconds += (seconds - worker.mean_seconds) / worker.samples;
  if (const auto history = histories_.find(task); history != histories_.end()) {
    on_probe_ended(task, history->second.failed_on != id);
    histories_.erase(task);
  }
  // On probation, a task that began before the host went bad proves nothing.
  if (worker.state == WorkerState::kWorking && worker.streak != 0) clear(id);
}

void Scheduler::on_returned(WorkerId id, TaskId task) {
  const auto takes = release(id, task);
  if (!takes) return;
  workers_.at(id).samples = 0;  // Its tasks are no longer short.
  if (histories_.contains(task)) return again_.push_back(task);
  fresh_[*takes].push(task);
  ++fresh_count_;
}

void Scheduler::on_leaving(WorkerId id) {
  if (workers_.contains(id)) workers_.at(id).state = WorkerState::kLeaving;
}

void Scheduler::on_gone(WorkerId id) {
  auto node = workers_.extract(id);
  if (!node) return;
  Worker& worker = node.mapped();
  needing_tasks_.erase(id);
  total_slots_ -= worker.capacity.cpus;
  assigned_ -= worker.tasks.size();
  discount_failures_of(worker);  // A host that is dying often fails its last tasks.
  std::uint64_t slots = 0;
  for (const Assignment& held : worker.tasks) {
    TaskHistory& history = histories_[held.task];
    history.takes = held.takes;
    const bool had_started = (slots += held.takes.cpus) <= worker.capacity.cpus;
    if (had_started && ++history.losses >= kMaxLosses) {
      on_probe_ended(held.task, false);
      fail(held.task, Fail::Why::kLostTooOften);
    } else {
      again_.push_back(held.task);
    }
  }
}

std::vector<Scheduler::Effect> Scheduler::advance(Duration now) {
  now_ = now;
  take_back_hosts();
  const auto feed_all = [this] {
    for (auto id = needing_tasks_.begin();
         id != needing_tasks_.end() && (fresh_count_ != 0 || !again_.empty());) {
      Worker& worker = workers_.at(*id);
      const bool is_working = worker.state == WorkerState::kWorking;
      if (is_working) feed(*id, worker);
      id = is_working && worker.can_fit(kOneSlot) ? std::next(id) : needing_tasks_.erase(id);
    }
  };
  feed_all();
  if (assigned_ == 0 && unsettled_ != 0) {
    end_probations();
    if (!expects_more_) fail_unfit();
    feed_all();
  }
  return std::exchange(effects_, {});
}

void Scheduler::feed(WorkerId id, Worker& worker) {
  Assign assign{id};
  while (true) {
    auto next = take_again(id, worker);
    if (!next) next = take_fresh(worker);
    if (!next) break;
    worker.tasks.push_back(*next);
    worker.used += next->takes;
    ++assigned_;
    assign.tasks.push_back(next->task);
  }
  if (!assign.tasks.empty()) effects_.emplace_back(std::move(assign));
}

std::optional<Scheduler::Assignment> Scheduler::take_again(WorkerId id, const Worker& worker) {
  if (!worker.can_fit(kOneSlot)) return std::nullopt;
  for (auto task = again_.begin(); task != again_.end(); ++task) {
    const TaskHistory& history = histories_.at(*task);
    if (!worker.can_fit(history.takes) || !may_run_again(id, worker, history)) continue;
    const Assignment taken{*task, history.takes, now_};
    again_.erase(task);
    return taken;
  }
  return std::nullopt;
}

bool Scheduler::may_run_again(WorkerId id, const Worker& worker, const TaskHistory& history) const {
  if (history.is_probe) return worker.has_succeeded && history.failed_on != id;
  if (history.failed_on != id) return true;
  if (history.must_move && expects_more_) return false;
  // The task should run on another host, unless this one would otherwise be idle.
  const bool can_wait = history.must_move || fresh_count_ != 0;
  return std::ranges::none_of(workers_, [&](const auto& entry) {
    const Worker& other = entry.second;
    return entry.first != id && other.state == WorkerState::kWorking &&
           (can_wait ? other.capacity.covers(history.takes) : other.can_fit(history.takes));
  });
}

std::optional<Scheduler::Assignment> Scheduler::take_fresh(Worker& worker) {
  if (now_ < worker.rests_until) return std::nullopt;
  // A queue on the host must not keep the slots from a task that is waiting here.
  const bool may_send_ahead = fresh_.size() == 1 && fresh_.begin()->first == kOneSlot &&
                              again_.empty() &&
                              worker.used.cpus < worker.capacity.cpus + tasks_ahead_for(worker);
  auto first = fresh_.end();
  for (auto queue = fresh_.begin(); queue != fresh_.end(); ++queue) {
    if (!may_send_ahead && !worker.can_fit(queue->first)) continue;
    if (first == fresh_.end() || queue->second.top() < first->second.top()) first = queue;
  }
  if (first == fresh_.end()) return std::nullopt;
  if (is_better_left_to_others(worker, first->first)) {
    worker.rests_until = now_ + kRest;
    return std::nullopt;
  }
  const Assignment taken{first->second.top(), first->first, now_};
  first->second.pop();
  if (first->second.empty()) fresh_.erase(first);
  --fresh_count_;
  return taken;
}

std::uint32_t Scheduler::tasks_ahead_for(const Worker& worker) const {
  if (worker.samples < kSamplesToTrust || worker.mean_seconds > kShortTaskSeconds ||
      worker.streak != 0) {
    return 0;
  }
  const double fair_share =
      static_cast<double>(fresh_count_) / static_cast<double>(2 * total_slots_);
  const double each =
      std::min({kSecondsAhead / std::max(worker.mean_seconds, 1e-6), kMaxAheadPerSlot, fair_share});
  return static_cast<std::uint32_t>(each) * static_cast<std::uint32_t>(worker.capacity.cpus);
}

/// Whether faster hosts would finish all that is left before this one had finished one more.
bool Scheduler::is_better_left_to_others(const Worker& worker, const Amounts& takes) const {
  if (worker.samples < kSamplesToTrust || worker.mean_seconds <= kShortTaskSeconds ||
      fresh_.size() != 1 || fresh_count_ > kLastRounds * total_slots_) {
    return false;
  }
  double could_finish = 0;
  for (const auto& [id, other] : workers_) {
    if (other.state != WorkerState::kWorking || other.samples < kSamplesToTrust ||
        other.mean_seconds * kClearlyFaster > worker.mean_seconds ||
        !other.capacity.covers(takes)) {
      continue;
    }
    const double each = std::max(other.mean_seconds, kShortTaskSeconds);
    if (other.can_fit(takes)) could_finish += std::floor(worker.mean_seconds / each);
    for (const Assignment& held : other.tasks) {
      const double age = in_seconds(now_ - held.since);
      if (age > 2 * each) continue;  // There is no knowing when this one will end.
      could_finish += std::floor((worker.mean_seconds - std::max(each - age, 0.0)) / each);
    }
    if (could_finish >= static_cast<double>(fresh_count_ + again_.size())) return true;
  }
  return false;
}

/// A task that fits only a host that has gone is kept, for that host may come back.
void Scheduler::fail_unfit() {
  if (capacities_seen_.empty()) return;
  for (auto& [takes, tasks] : fresh_) {
    const auto holds_it = [wanted = takes](const Amounts& capacity) {
      return capacity.covers(wanted);
    };
    if (std::ranges::any_of(capacities_seen_, holds_it)) continue;
    fresh_count_ -= tasks.size();
    for (; !tasks.empty(); tasks.pop()) fail(tasks.top(), Fail::Why::kFitsNoHost);
  }
  std::erase_if(fresh_, [](const auto& queue) { return queue.second.empty(); });
}

void Scheduler::fail(TaskId task, Fail::Why why) {
  histories_.erase(task);
  --unsettled_;
  effects_.emplace_back(Fail{task, why});
}

std::uint64_t Scheduler::waiting_slots() const {
  std::uint64_t slots = 0;
  for (const auto& [takes, tasks] : fresh_) slots += takes.cpus * tasks.size();
  for (const TaskId task : again_) slots += histories_.at(task).takes.cpus;
  return slots;
}

std::uint32_t Scheduler::failures_of(TaskId task) const {
  const auto history = histories_.find(task);
  return history == histories_.end() ? 0 : history->second.failures;
}

}  // namespace muster::farm
