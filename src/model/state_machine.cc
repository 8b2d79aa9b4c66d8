// The life of a job.
//
//                 Submitted
//                     |
//                     v     CancelRequested, DependencyFailed, DeadlineMissed
//   +----------->  pending  ----------------------------------------------+
//   |                 | Allocated: an attempt begins                      |
//   |                 v                                                   |
//   |             preparing ---------+                                    |
//   |                 | Launched     |                                    |
//   |                 v              |  ScriptEnded, AllocationEnded,     |
//   |              running ----------+  CancelRequested, Preempted,       |
//   |                | ^  Paced      |  RequeueRequested, StartFailed,    |
//   |                v |             |  NodeLost, NodeBlamed,             |
//   |             suspended ---------+  MachinesFailed, Checkpointed      |
//   |                                v                                    |
//   +----------------------------  ending                                 |
//   |  Requeued,                     | Ended                              |
//   |  HeldAfterFailedStarts         v                                    |
//   +------------------  completed, failed or cancelled  <----------------+
//      RequeueRequested
//
// A job leaves `ending` only when all of its attempt's nodes are released. Until then a later event
// can replace the reason for which it stops: a lost node explains a script's failure, and a script
// may have ended by itself before it was told to. controller/jobs/requeue.cc then chooses between
// Requeued, HeldAfterFailedStarts and Ended.
//
// Two events lead straight to `running`, as a node reports what the controller did not know:
// Reopened from `pending`, `failed` or `cancelled`, and Adopted from any state.
#include "model/state_machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "model/script_end.h"
#include "model/waiting_transition.h"

namespace muster::model {
namespace {

constexpr const char* kWasPreempted = "it was preempted, as a background job";

/// One overload for each event. Each says whether the job's state allows it.
class Transition : public WaitingTransition {
 public:
  using WaitingTransition::WaitingTransition;
  using WaitingTransition::operator();

  bool operator()(const event::Allocated& e) {
    if (!is_pending() || e.allocation.empty()) return false;
    if (e.revision) job_.revision = *e.revision;
    begin({.number = AttemptNumber{number(job_.last_attempt) + 1},
           .allocation = e.allocation,
           .group = e.group,
           .cut_limit = e.cut_limit});
    return true;
  }

  bool operator()(const event::Adopted& e) {
    if (e.number <= job_.last_attempt || e.allocation.empty()) return false;
    if (holds_nodes(job_.state)) {
      for (NodeAllocation& part : attempt().allocation) part.is_released = true;
      attempt().ended = std::max(at_, *attempt().started);
    }
    return_to_queue();
    begin({.number = e.number, .allocation = e.allocation, .group = e.group});
    return (*this)(event::Launched{});
  }

  bool operator()(const event::Reopened&) {
    if (!awaits_late_result(job_)) return false;
    if (std::exchange(attempt().was_requeued, false)) {
      --job_.restarts;
      if (job_.node_losses != 0) --job_.node_losses;
    }
    attempt().stop = StopReason::kNone;
    attempt().allocation.front().was_silent = false;
    job_.state = JobState::kRunning;
    job_.hold = Hold::kNone;
    job_.verdict = {};
    job_.ended.reset();
    return true;
  }

  bool operator()(const event::Launched&) {
    if (job_.state != JobState::kPreparing) return false;
    job_.state = JobState::kRunning;
    job_.has_begun = attempt().is_launched = true;
    return true;
  }

  bool operator()(const event::StartFailed& e) {
    if (!release(e.node)) return false;
    if (is_first(e.node)) attempt().is_launched = false;
    if (is_ending()) return true;
    stop(e.reason,
         {Cause::kFilesystem, fmt::format("it could not start: on {}, {}", e.node, e.problem)});
    if (e.reason != StopReason::kNodeBroken) job_.avoided_nodes.push_back(e.node);
    return true;
  }

  bool operator()(const event::StepReported& e) {
    if (!holds_nodes(job_.state)) return false;
    std::vector<Step>& steps = attempt().steps;
    const auto known = std::ranges::lower_bound(steps, e.step.number, {}, &Step::number);
    if (known != steps.end() && known->number == e.step.number) {
      if (known->ended || !e.step.ended) return false;
      *known = e.step;
      return true;
    }
    steps.insert(known, e.step);
    if (steps.size() > kMostStepsHeld) steps.erase(steps.begin());
    return true;
  }

  bool operator()(const event::LimitChanged& e) {
    if (!is_under_way()) return false;
    job_.revision = e.revision;
    attempt().cut_limit.reset();
    return true;
  }

  bool operator()(const event::Suspended&) {
    return is_under_way() && attempt().is_launched && !std::exchange(attempt().is_suspended, true);
  }

  bool operator()(const event::Resumed&) {
    return is_under_way() && std::exchange(attempt().is_suspended, false);
  }

  bool operator()(const event::Paced& e) {
    if (!is_under_way() || !attempt().is_launched) return false;
    set_pace(e.pace, e.why);
    attempt().pacing.given_before += e.unnoticed;
    job_.state = e.pace == Pace::kFrozen ? JobState::kSuspended : JobState::kRunning;
    return true;
  }

  bool operator()(const event::PreemptionWarned& e) {
    if (!is_under_way()) return false;
    attempt().preemption_deadline = e.deadline;
    return true;
  }

  bool operator()(const event::Preempted&) {
    if (!is_under_way()) return false;
    stop(StopReason::kPreempted, {Cause::kCancelled, kWasPreempted});
    return true;
  }

  bool operator()(const event::SuspensionPlanned& e) {
    if (!is_under_way() || !attempt().is_launched) return false;
    attempt().suspend_at = e.deadline;
    return true;
  }

  bool operator()(const event::CpusLent&) {
    if (!holds_nodes(job_.state) || std::exchange(attempt().lends_cpus, true)) return false;
    attempt().suspend_at = at_;
    return true;
  }

  bool operator()(const event::SuspensionEnded&) {
    if (!holds_nodes(job_.state)) return false;
    attempt().lends_cpus = false;
    return std::exchange(attempt().suspend_at, std::nullopt).has_value();
  }

  bool operator()(const event::Checkpointed& e) {
    if (!holds_nodes(job_.state)) return false;
    avoid(e.avoided_nodes);
    if (!e.has_stopped) return true;
    attempt().ended = std::max(at_, *attempt().started);
    if (is_ending()) return true;
    if (e.ran_out_of_time) {
      stop(continues(job_, true) ? StopReason::kContinued : StopReason::kFinished,
           judge_exit(job_, "its script", {}, true));
    } else {
      stop(StopReason::kVacated, {Cause::kCancelled, "its node was needed for maintenance"});
    }
    return true;
  }

  bool operator()(const event::ScriptEnded& e) {
    if (!holds_nodes(job_.state) || attempt().status) return false;
    attempt().status = e.status;
    attempt().ended = std::max(at_, *attempt().started);
    const ShortVerdict own = judge_exit(job_, "its script", e.status, e.ran_out_of_time);
    if (attempt().preemption_deadline && !is_ending())
      stop(StopReason::kPreempted, {Cause::kCancelled, kWasPreempted});

    const bool stands = !is_ending() || (!e.was_stopped && ended_before_its_stop(own));
    if (stands) {
      const bool goes_on = !is_ending() && continues(job_, e.ran_out_of_time);
      stop(goes_on ? StopReason::kContinued : StopReason::kFinished, own);
    }
    attempt().first_failure = e.first_failure;
    if (stands) tell_first_failure();
    return true;
  }

  bool operator()(const event::AllocationEnded& e) {
    if (!is_under_way() || job_.spec().kind != JobKind::kAllocation) return false;
    attempt().status = e.status;
    attempt().ended = at_;
    stop(StopReason::kFinished, judge_exit(job_, "its command", e.status, false));
    return true;
  }

  bool operator()(const event::OutOfMemory& e) {
    const NodeAllocation* part = find_node(e.node);
    if (part == nullptr) return false;
    const Cause cause = attempt().verdict.cause;
    if (attempt().stop == StopReason::kFinished && cause != Cause::kNone &&
        cause != Cause::kTimeLimit) {
      const std::uint64_t limit = part->resources.memory_mib * kMiB;
      stop(StopReason::kFinished,
           {Cause::kOutOfMemory,
            fmt::format("it ran out of memory on {}{}", e.node,
                        limit == 0 ? "" : ", where it had " + format_bytes(limit))});
      tell_first_failure();
    } else if (attempt().stop == StopReason::kFinished && cause == Cause::kNone &&
               attempt().from_log.summary.empty()) {
      attempt().from_log = {
          Cause::kOutOfMemory,
          fmt::format("{}a process on {} was killed for lack of memory", kCompletedThough, e.node)};
    }
    return true;
  }

  bool operator()(const event::NodeBlamed& e) {
    if (find_node(e.node) == nullptr || is_ending()) return false;
    stop(StopReason::kNodeLost, {Cause::kNodeFailure, e.node + " stopped answering"});
    return true;
  }

  bool operator()(const event::NodeLost& e) {
    if (!release(e.node, e.last_alive)) return false;
    find_node(e.node)->was_silent = e.may_still_run;
    const bool outlives_it = attempt().is_launched && !is_first(e.node) && outlives_nodes(job_);
    if (!outlives_it && (!is_ending() || may_be_victim(job_)))
      stop(StopReason::kNodeLost, {Cause::kNodeFailure, e.how});
    return true;
  }

  bool operator()(const event::NodeReleased& e) {
    if (!is_ending() || !release(e.node, e.last_alive)) return false;
    find_node(e.node)->was_silent = e.last_alive && attempt().is_launched;
    return true;
  }

  bool operator()(const event::MachinesFailed& e) {
    const bool is_news =
        is_ending() && attempt().stop == StopReason::kNodeLost && attempt().verdict != e.verdict;
    if (!is_under_way() && !is_news && !(is_ending() && may_be_victim(job_))) return false;
    stop(StopReason::kNodeLost, e.verdict);
    avoid(e.avoided_nodes);
    return true;
  }

  bool operator()(const event::OutlivesNodes&) {
    return is_under_way() && !std::exchange(attempt().outlives_nodes, true);
  }

  bool operator()(const event::Thawed& e) {
    if (find_node(e.node) == nullptr) return false;
    if (is_first(e.node)) attempt().pacing.given_before += e.after;
    return true;
  }

  bool operator()(const event::UsageReported& e) {
    if (!holds_nodes(job_.state)) return false;
    attempt().usage += bounded(e.usage);
    return true;
  }

  bool operator()(const event::FaultFound& e) {
    if (!is_ending()) return false;
    if (attempt().verdict.summary.empty()) return true;
    attempt().has_clue = true;
    for (ShortVerdict* verdict : {&attempt().verdict, &attempt().from_log}) {
      if (verdict->summary.empty()) continue;
      if (verdict->cause != Cause::kTimeLimit) verdict->cause = e.cause;
      verdict->summary += "; " + e.text;
    }
    return true;
  }

  bool operator()(const event::CancelRequested& e) {
    const std::string summary = fmt::format("it was cancelled {}", by_whom(e.by));
    if (!holds_nodes(job_.state)) return cancel_pending(summary);
    if (attempt().stop == StopReason::kCancelled) return false;
    attempt().is_cancelled = true;
    if (attempt().stop != StopReason::kFinished)
      stop(StopReason::kCancelled, {Cause::kCancelled, summary});
    return true;
  }

  bool operator()(const event::RequeueRequested& e) {
    if (is_pending() || (is_ending() && attempt().stop == StopReason::kCancelled)) return false;
    avoid(e.avoided_nodes);
    if (e.holds && job_.hold != Hold::kAdmin)
      job_.hold = e.by == Actor::kAdmin ? Hold::kAdmin : Hold::kOwner;
    if (holds_nodes(job_.state)) {
      stop(StopReason::kRequeued, {Cause::kCancelled, "it was requeued"});
      return true;
    }
    job_.queued.reset();
    job_.verdict = {};
    return_to_queue();
    return true;
  }

  bool operator()(const event::Requeued& e) {
    if (!close_attempt()) return false;
    if (e.reason == StopReason::kNodeLost && attempt().is_launched) ++job_.node_losses;
    if (e.reason == StopReason::kNodeBroken || e.reason == StopReason::kNodeUnsuited ||
        e.reason == StopReason::kUserUnknown) {
      ++job_.failed_starts;
    }
    if (e.reason == StopReason::kContinued) {
      ++job_.continuations;
      job_.queued.reset();
    }
    return_to_queue();
    return true;
  }

  bool operator()(const event::HeldAfterFailedStarts&) {
    if (!close_attempt()) return false;
    forget_failed_starts();
    job_.hold = Hold::kFailedStart;
    job_.verdict = attempt().verdict;
    return_to_queue();
    return true;
  }

  bool operator()(const event::Ended& e) {
    if (!is_over(e.state) || !close_attempt()) return false;
    if (attempt().stop == StopReason::kNodeUnsuited) forget_failed_starts();
    if (attempt().stop == StopReason::kNodeLost && attempt().verdict.cause == Cause::kNodeFailure)
      attempt().verdict.summary.insert(0, "it lost a node: ");
    // If its script's end was not reported, the attempt may have ended long before that was known.
    end(e.state, attempt().status ? *attempt().ended : std::max(at_, *attempt().ended));
    return true;
  }

  // These only add to its history.
  bool operator()(const event::Signalled&) const { return holds_nodes(job_.state); }
  bool operator()(const event::NodeSilent&) const { return holds_nodes(job_.state); }
  bool operator()(const event::NodeDrained&) const { return holds_nodes(job_.state); }
  bool operator()(const event::LeftoversKilled&) const { return holds_nodes(job_.state); }
  bool operator()(const event::CheckpointFailed&) const { return holds_nodes(job_.state); }
  bool operator()(const event::Restored&) const { return holds_nodes(job_.state); }
  bool operator()(const event::SampleCounted&) const { return holds_nodes(job_.state); }
  bool operator()(const event::Note&) const { return true; }

 private:
  bool is_ending() const { return job_.state == JobState::kEnding; }
  bool is_under_way() const { return model::is_under_way(job_.state); }

  /// Call this only while the job holds nodes.
  Attempt& attempt() { return job_.attempts.back(); }
  bool is_first(const std::string& node) { return attempt().allocation.front().node == node; }

  NodeAllocation* find_node(const std::string& node) {
    if (!holds_nodes(job_.state)) return nullptr;
    const auto found = std::ranges::find(attempt().allocation, node, &NodeAllocation::node);
    return found == attempt().allocation.end() ? nullptr : &*found;
  }

  void begin(Attempt next) {
    next.started = at_;
    job_.last_attempt = next.number;
    job_.attempts.push_back(std::move(next));
    job_.state = JobState::kPreparing;
    // A forced job has passed all of these, and is not held to them if it is requeued.
    job_.hold = Hold::kNone;
    job_.not_before.reset();
    job_.unmet.clear();
    job_.is_forced = false;
    job_.verdict = {};
  }

  void avoid(const Strings& nodes) {
    job_.avoided_nodes.insert(job_.avoided_nodes.end(), nodes.begin(), nodes.end());
    drop_repeats(job_.avoided_nodes);
  }

  /// A script whose node went silent or down is taken to have run only until `last_alive`.
  bool release(const std::string& node, std::optional<Instant> last_alive = {}) {
    NodeAllocation* part = find_node(node);
    if (part == nullptr || std::exchange(part->is_released, true)) return false;
    if (last_alive && is_first(node) && !attempt().ended)
      attempt().ended = std::max(std::min(*last_alive, at_), *attempt().started);
    return true;
  }

  void set_pace(Pace pace, const std::string& why) {
    const Instant at = attempt().ended.value_or(at_);
    attempt().pacing = {pace, why, at, attempt().pacing.given(at)};
  }

  void stop(StopReason reason, ShortVerdict verdict) {
    // It needs all of its nodes at full speed to tidy up.
    if (attempt().pacing.pace != Pace::kFull) set_pace(Pace::kFull, "");
    attempt().is_suspended = false;
    job_.state = JobState::kEnding;
    attempt().stop = reason;
    attempt().verdict = std::move(verdict);
    attempt().has_clue = false;
    attempt().from_log = {};
  }

  void tell_first_failure() {
    if (attempt().first_failure)
      attempt().from_log = judge_by_first_failure(attempt().verdict, *attempt().first_failure);
  }

  /// Handles a script that ended by itself while the stop message was on its way.
  bool ended_before_its_stop(const ShortVerdict& own) {
    const StopReason reason = attempt().stop;
    return reason == StopReason::kCancelled ||
           (reason == StopReason::kPreempted && !attempt().preemption_deadline) ||
           (reason == StopReason::kNodeLost && own.cause == Cause::kNone);
  }

  bool close_attempt() {
    if (!is_ending() || !std::ranges::all_of(attempt().allocation, &NodeAllocation::is_released))
      return false;
    if (!attempt().ended) attempt().ended = std::max(at_, *attempt().started);
    (*this)(event::SuspensionEnded{});
    return true;
  }

  void forget_failed_starts() {
    job_.failed_starts = 0;
    job_.avoided_nodes.clear();
  }

  void return_to_queue() {
    if (job_.attempt().started) {
      if (attempt().is_launched) ++job_.restarts;
      attempt().was_requeued = true;
      attempt().steps.clear();  // The database keeps them.
    }
    job_.state = JobState::kPending;
    job_.ended.reset();
  }
};

}  // namespace

bool apply(Job& job, const JobEvent& event) {
  if (!std::visit(Transition(job, event.at), event.what)) return false;
  if (!kind_of(event).empty()) ++job.event_count;
  return true;
}

}  // namespace muster::model
