#include "controller/jobs/lobby.h"

#include <fmt/core.h>

#include "controller/jobs/letters.h"
#include "request/job_text.h"

namespace muster::controller {

using request::Dependency;
using store::JobRecord;
using store::JobState;

void Lobby::fill(Instant now) {
  nodes_.scheduler().queue = {};
  alarms_.clear();
  dependents_.clear();
  throttles_.clear();
  for (const auto& [id, job] : books_.jobs()) {
    if (job.state == JobState::kPending) unsettled_.insert(unsettled_.end(), id);
  }
  settle(now);
}

void Lobby::consider(JobId id, Instant now) {
  unsettled_.insert(id);
  settle(now);
}

bool Lobby::wake(Instant now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    unsettled_.insert(alarms_.extract(alarms_.begin()).value().second);
  }
  const bool any = !unsettled_.empty();
  settle(now);
  return any;
}

void Lobby::begin(JobRecord& job, Instant now) {
  const bool is_first = job.name.index ? !books_.array(job.name.id)->has_started : !job.has_begun;
  if (is_first && job.name.index) books_.edit_array(job.name.id).has_started = true;
  if (is_first && job.request.mail_on.begin) books_.post(letter_of_start(job, now));
  mark_begun(job);
  settle(now);
}

void Lobby::end(JobRecord& job, JobState state, Instant now) {
  close(job, state, now);
  settle(now);
}

void Lobby::mark_begun(JobRecord& job) {
  if (std::exchange(job.has_begun, true)) return;
  rouse_dependents(job.id);
  if (!job.name.index) return;
  store::ArrayRecord& array = books_.edit_array(job.name.id);
  if (++array.begun == array.size) rouse_dependents(array.id);
}

void Lobby::close(JobRecord& job, JobState state, Instant now) {
  withdraw(job);
  top_up(job.name.id, now);
  books_.set_state(job, state);
  if (!job.ended) job.ended = now;
  mark_begun(job);
  rouse_dependents(job.id);

  const auto array = job.name.index ? books_.array(job.name.id) : std::nullopt;
  if (array && array->unfinished != 0) return;
  if (array) rouse_dependents(array->id);
  const bool is_bad = array ? array->unsuccessful != 0 : state != JobState::kCompleted;
  if (job.request.mail_on.end || (job.request.mail_on.fail && is_bad)) {
    books_.post(array ? letter_of_end(job, *array, now) : letter_of_end(job, now));
  }
}

void Lobby::rouse_dependents(JobId of) {
  if (auto entry = dependents_.extract(of)) unsettled_.merge(entry.mapped());
}

void Lobby::settle(Instant now) {
  while (!unsettled_.empty()) {
    const JobRecord* job = books_.at_hand(unsettled_.extract(unsettled_.begin()).value());
    if (job == nullptr || job->state != JobState::kPending) continue;
    withdraw(*job);
    sort_in(*job, now);
    top_up(job->name.id, now);
  }
}

void Lobby::withdraw(const JobRecord& job) {
  nodes_.scheduler().queue.remove(job.id);
  if (job.request.begin) alarms_.erase({*job.request.begin, job.id});
  if (const auto throttle = throttles_.find(job.name.id); throttle != throttles_.end()) {
    throttle->second.waiting.erase(job.id);
    throttle->second.admitted.erase(job.id);
  }
}

void Lobby::sort_in(const JobRecord& job, Instant now) {
  if (job.is_forced) return enqueue(job, now);

  for (std::size_t i = job.unmet.size(); i-- > 0;) {
    const Dependency dependency = job.unmet[i];
    const Standing standing = standing_of(dependency);
    if (standing == Standing::kOpen) {
      dependents_[dependency.job.id].insert(job.id);
      continue;
    }
    JobRecord& edited = books_.edit(job.id);
    if (standing == Standing::kHopeless) {
      edited.finding = {
          verdict::Cause::kCancelled,
          fmt::format("its dependency {} can no longer be met", format_dependency(dependency))};
      return close(edited, JobState::kCancelled, now);
    }
    edited.unmet.erase(edited.unmet.begin() + static_cast<std::ptrdiff_t>(i));
  }
  const bool is_blocked = job.request.held || !job.unmet.empty();
  if (job.queued && (is_blocked || job.request.begin > now)) books_.edit(job.id).queued.reset();
  if (is_blocked) return;
  if (job.request.begin > now) {
    alarms_.insert({*job.request.begin, job.id});
  } else if (job.name.index && job.request.array_limit) {
    throttle_of(job.name.id).waiting.insert(job.id);
  } else {
    enqueue(job, now);
  }
}

void Lobby::enqueue(const JobRecord& job, Instant now) {
  if (!job.queued) books_.edit(job.id).queued = now;
  nodes_.scheduler().queue.add({*job.queued, job.id}, nodes_.demand_of(job));
}

/// Elements that are running count, even if they started before there was a limit.
Lobby::Throttle& Lobby::throttle_of(JobId array) {
  const auto [entry, is_new] = throttles_.try_emplace(array);
  if (!is_new) return entry->second;
  for (const auto& [id, holding] : nodes_.machine().running()) {
    const JobRecord& job = *books_.at_hand(id);
    if (job.name.id == array && job.state == JobState::kRunning) entry->second.admitted.insert(id);
  }
  return entry->second;
}

void Lobby::top_up(JobId array, Instant now) {
  const auto entry = throttles_.find(array);
  if (entry == throttles_.end()) return;
  Throttle& throttle = entry->second;
  while (!throttle.waiting.empty()) {
    const JobRecord& job = *books_.at_hand(*throttle.waiting.begin());
    if (throttle.admitted.size() >= job.request.array_limit) break;
    throttle.admitted.insert(throttle.waiting.extract(job.id));
    enqueue(job, now);
  }
  if (throttle.waiting.empty() && throttle.admitted.empty()) throttles_.erase(entry);
}

Lobby::Standing Lobby::standing_of(const Dependency& dependency) const {
  bool has_begun = false;
  bool has_ended = false;
  bool has_failed = false;
  if (const auto job = books_.job(dependency.job.id)) {
    has_begun = job->has_begun;
    has_ended = is_over(job->state);
    has_failed = job->state != JobState::kCompleted;
  } else if (const auto array = books_.array(dependency.job.id)) {
    has_begun = array->begun == array->size;
    has_ended = array->unfinished == 0;
    has_failed = array->unsuccessful != 0;
  }
  if (dependency.kind == Dependency::Kind::kStarted)
    return has_begun ? Standing::kMet : Standing::kOpen;
  if (!has_ended) return Standing::kOpen;
  const bool is_met = dependency.kind == Dependency::Kind::kEnded ||
                      has_failed == (dependency.kind == Dependency::Kind::kFailed);
  return is_met ? Standing::kMet : Standing::kHopeless;
}

}  // namespace muster::controller
