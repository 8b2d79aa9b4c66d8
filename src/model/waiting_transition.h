#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "model/job_event.h"
#include "model/spec_text.h"

namespace muster::model {

/// The part of the state machine for a job that waits. Only state_machine.cc may use it.
class WaitingTransition {
 public:
  WaitingTransition(Job& job, Instant at) : job_(job), at_(at) {}

  bool operator()(const event::Submitted& e) {
    if (job_.revision.submitted) return false;
    job_ = {.id = e.id,
            .name = e.name,
            .user = e.user,
            .submitted = at_,
            .revision = {.submitted = e.spec, .current = e.spec},
            .hold = e.spec->held ? Hold::kOwner : Hold::kNone,
            .not_before = e.spec->begin,
            .unmet = e.unmet};
    return true;
  }

  bool operator()(const event::Changed& e) {
    if (!is_pending()) return false;
    const auto has = [&](SpecChange::Part part) { return std::ranges::count(e.parts, part) != 0; };
    job_.revision = e.revision;
    if (has(SpecChange::Part::kBegin)) job_.not_before = job_.spec().begin;
    if (has(SpecChange::Part::kDependencies)) job_.unmet = e.unmet;
    job_.is_forced = false;
    return true;
  }

  bool operator()(const event::Held& e) {
    return set_hold(e.by == Actor::kAdmin ? Hold::kAdmin : Hold::kOwner);
  }

  bool operator()(const event::Released&) { return job_.is_held() && set_hold(Hold::kNone); }

  bool operator()(const event::Forced&) {
    if (!is_pending()) return false;
    job_.is_forced = true;
    return true;
  }

  bool operator()(const event::Queued&) {
    if (!is_pending() || job_.queued) return false;
    job_.queued = at_;
    return true;
  }

  bool operator()(const event::Blocked&) {
    return is_pending() && std::exchange(job_.queued, std::nullopt).has_value();
  }

  bool operator()(const event::DependencyAdded& e) {
    if (!is_pending()) return false;
    job_.unmet.push_back(e.dependency);
    return true;
  }

  bool operator()(const event::DependencyMet& e) {
    return is_pending() && std::erase(job_.unmet, e.dependency) != 0;
  }

  bool operator()(const event::DependencyFailed& e) {
    return cancel_pending(
        fmt::format("its dependency {} can no longer be met", format_dependency(e.dependency)));
  }

  bool operator()(const event::DeadlineMissed&) {
    return cancel_pending("it can no longer end by its deadline");
  }

 protected:
  bool is_pending() const { return job_.state == JobState::kPending; }

  bool set_hold(Hold hold) {
    if (!is_pending()) return false;
    job_.hold = hold;
    job_.is_forced = false;
    job_.verdict = {};
    return true;
  }

  bool cancel_pending(std::string summary) {
    if (!is_pending()) return false;
    job_.verdict = {Cause::kCancelled, std::move(summary)};
    end(JobState::kCancelled, at_);
    return true;
  }

  void end(JobState state, Instant at) {
    job_.state = state;
    job_.ended = at;
    job_.has_begun = true;
  }

  Job& job_;
  Instant at_;
};

}  // namespace muster::model
