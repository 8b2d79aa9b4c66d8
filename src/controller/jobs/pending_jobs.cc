#include "controller/jobs/pending_jobs.h"

#include "controller/jobs/dependencies.h"
#include "controller/jobs/mail.h"
#include "controller/state/queue_marks.h"

namespace muster::controller {

namespace event = model::event;
using model::Job;
using model::JobState;

void PendingJobs::rebuild(Instant now) {
  nodes_.scheduler().queue = {};
  alarms_.clear();
  dependents_.clear();
  throttles_.clear();
  for (const auto& [id, job] : state_.live_jobs()) {
    if (job.state == JobState::kPending) unsettled_.insert(unsettled_.end(), id);
  }
  settle(now);
}

void PendingJobs::consider(JobId id, Instant now) {
  unsettled_.insert(id);
  settle(now);
}

bool PendingJobs::wake(Instant now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    unsettled_.insert(alarms_.extract(alarms_.begin()).value().second);
  }
  const bool any = !unsettled_.empty();
  settle(now);
  return any;
}

void PendingJobs::on_launched(JobId id, Instant now) {
  reconsider_dependents(state_.live(id));
  settle(now);
}

void PendingJobs::on_ended(JobId id, Instant now) {
  close(state_.live(id), now);
  settle(now);
}

schedule::Upcoming PendingJobs::upcoming() const {
  constexpr std::size_t kMostJobs = 1000;
  schedule::Upcoming upcoming{nodes_.scheduler().accounts};
  std::map<JobId, std::size_t> admitted;
  for (const auto& [at, id] : alarms_) {
    if (upcoming.jobs.size() == kMostJobs) break;
    // Deadlines and delayed dependencies have alarms too.
    const Job* job = state_.find_live(id);
    if (job == nullptr || job->state != JobState::kPending || job->not_before != at ||
        is_blocked(*job) || queues_of(*job).empty() ||
        nodes_.scheduler().queue.line_of(id) != nullptr)
      continue;
    const auto limit = job->spec().array_limit;
    if (job->name.index && limit && ++admitted[job->name.id] > *limit) continue;
    auto& demands = upcoming.jobs.emplace_back(schedule::Upcoming::Job{{at, id}}).demands;
    for (const std::string& queue : queues_of(*job))
      demands.push_back(nodes_.demand_of(*job, queue, upcoming.accounts));
  }
  return upcoming;
}

void PendingJobs::close(const Job& job, Instant now) {
  on_closed(job);
  withdraw(job);
  top_up(job.name.id, now);
  reconsider_dependents(job);
  if (auto mail = end_mail(job, state_.find_live_array(job.name.id), now))
    state_.post(std::move(*mail));
}

void PendingJobs::reconsider_dependents(const Job& job) {
  const auto reconsider = [&](JobId id) {
    if (auto entry = dependents_.extract(id)) unsettled_.merge(entry.mapped());
  };
  reconsider(job.id);
  const model::ArrayCounts* array = state_.find_live_array(job.name.id);
  if (array == nullptr) return;
  // Those who wait for a large array are not looked at again for each element.
  if (array->unfinished == 0 ||
      (array->begun == array->size && all_begun_.insert(array->id).second))
    reconsider(array->id);
  if (array->unfinished == 0) all_begun_.erase(array->id);
}

void PendingJobs::settle(Instant now) {
  while (!unsettled_.empty()) {
    const Job* job = state_.find_live(unsettled_.extract(unsettled_.begin()).value());
    if (job == nullptr || job->state != JobState::kPending) continue;
    withdraw(*job);
    place(*job, now);
    top_up(job->name.id, now);
  }
  later_namesakes_.clear();
}

void PendingJobs::withdraw(const Job& job) {
  nodes_.scheduler().queue.remove(job.id);
  if (job.not_before) alarms_.erase({*job.not_before, job.id});
  if (const auto throttle = throttles_.find(job.name.id); throttle != throttles_.end()) {
    throttle->second.waiting.erase(job.id);
    throttle->second.admitted.erase(job.id);
  }
}

void PendingJobs::place(const Job& job, Instant now) {
  if (const auto latest = job.spec().latest_start()) {
    if (now > *latest) {
      state_.apply(job.id, now, event::DeadlineMissed{});
      return close(job, now);
    }
    alarms_.insert({*latest + 1ms, job.id});
  }
  if (job.is_forced) return enqueue(job, now);
  if (!check_dependencies(job, now)) return;
  if (job.spec().is_singleton && job.unmet.empty()) wait_for_namesake(job, now);

  if (job.queued && (is_blocked(job) || job.not_before > now))
    state_.apply(job.id, now, event::Blocked{});
  if (is_blocked(job)) return;
  if (job.not_before > now) {
    alarms_.insert({*job.not_before, job.id});
  } else if (job.name.index && job.spec().array_limit) {
    throttle_of(job.name.id).waiting.insert(job.id);
  } else {
    enqueue(job, now);
  }
}

bool PendingJobs::check_dependencies(const Job& job, Instant now) {
  constexpr Duration kReadAgainAfter = 1min;
  for (const model::Dependency& dependency : std::vector(job.unmet)) {
    const auto check = check_dependency(dependency, job, state_, now);
    if (!check || check->due) {
      alarms_.insert({check ? *check->due : now + kReadAgainAfter, job.id});
    } else if (check->status == DependencyStatus::kOpen) {
      dependents_[check->awaited].insert(job.id);
    } else if (check->status == DependencyStatus::kMet && job.spec().needs_one_dependency) {
      for (const model::Dependency& any : std::vector(job.unmet))
        state_.apply(job.id, now, event::DependencyMet{any});
      break;
    } else if (check->status == DependencyStatus::kMet ||
               (job.spec().needs_one_dependency && job.unmet.size() > 1)) {
      // One that has failed no longer counts either, while another could still be met.
      state_.apply(job.id, now, event::DependencyMet{dependency});
    } else {
      state_.apply(job.id, now, event::DependencyFailed{dependency});
      close(job, now);
      return false;
    }
  }
  return true;
}

/// A singleton waits for one job of its name at a time, and looks again when that one has ended.
void PendingJobs::wait_for_namesake(const Job& job, Instant now) {
  const auto other = namesake_ahead_of(job);
  if (!other) return;
  state_.apply(job.id, now, event::DependencyAdded{{model::Dependency::Kind::kEnded, {*other}}});
  dependents_[*other].insert(job.id);
}

std::optional<JobId> PendingJobs::namesake_ahead_of(const Job& job) {
  // An earlier job that was requeued now waits for this one, so waiting for it would deadlock.
  if (is_awaited_by_an_earlier_job(job)) return std::nullopt;
  if (const auto earlier = earlier_namesake(job, state_)) return earlier;
  // A later one can have gone ahead only of a job that has ended, and has been requeued since.
  if (job.queued || !job.has_begun) return std::nullopt;
  const auto [found, is_new] = later_namesakes_.try_emplace(&job.spec());
  if (is_new || (found->second && state_.is_over(*found->second)))
    found->second = later_namesake(job, state_);
  return found->second;
}

bool PendingJobs::is_awaited_by_an_earlier_job(const Job& job) const {
  const auto waiting = dependents_.find(job.id);
  if (waiting == dependents_.end()) return false;
  return std::any_of(waiting->second.begin(), waiting->second.lower_bound(job.name.id),
                     [&](JobId id) {
                       const Job* other = state_.find_live(id);
                       return other != nullptr && other->state == JobState::kPending &&
                              std::ranges::count(other->unmet, job.id,
                                                 [](const auto& one) { return one.job.id; }) != 0;
                     });
}

bool PendingJobs::is_blocked(const Job& job) const {
  return job.is_held() || !job.unmet.empty() || state_.awaits_unheard_nodes(job);
}

/// Its own queue, and then the others that it may run in, but none that is stopped.
Strings PendingJobs::queues_of(const Job& job) const {
  Strings queues{job.spec().queue};
  for (const std::string& choice : job.spec().queue_choices) {
    if (choice != job.spec().queue && nodes_.scheduler().policy().queue(choice) != nullptr)
      queues.push_back(choice);
  }
  std::erase_if(queues, [&](const std::string& queue) {
    return stopped_queue(job, queue, state_.cluster()) != nullptr;
  });
  return queues;
}

void PendingJobs::enqueue(const Job& job, Instant now) {
  if (!job.queued) state_.apply(job.id, now, event::Queued{});
  schedule::Queue& queue = nodes_.scheduler().queue;
  queue.remove(job.id);
  for (const std::string& name : queues_of(job))
    queue.add({*job.queued, job.id}, nodes_.demand_of(job, name));
}

/// Elements that are running count, even if they started before there was a limit.
PendingJobs::Throttle& PendingJobs::throttle_of(JobId array) {
  const auto [entry, is_new] = throttles_.try_emplace(array);
  if (!is_new) return entry->second;
  for (const auto& [id, running] : nodes_.machine().running()) {
    const Job& job = state_.live(id);
    if (job.name.id == array && holds_nodes(job.state)) entry->second.admitted.insert(id);
  }
  return entry->second;
}

void PendingJobs::top_up(JobId array, Instant now) {
  const auto entry = throttles_.find(array);
  if (entry == throttles_.end()) return;
  Throttle& throttle = entry->second;
  while (!throttle.waiting.empty()) {
    const Job& job = state_.live(*throttle.waiting.begin());
    if (throttle.admitted.size() >= job.spec().array_limit) break;
    throttle.admitted.insert(throttle.waiting.extract(job.id));
    enqueue(job, now);
  }
  if (throttle.waiting.empty() && throttle.admitted.empty()) throttles_.erase(entry);
}

}  // namespace muster::controller
