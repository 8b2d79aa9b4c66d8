#include "model/job_event.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "base/overloaded.h"
#include "model/spec_text.h"

namespace muster::model {
namespace {

std::string requeue_text(const event::Requeued& requeued, const Job& job) {
  switch (requeued.reason) {
    case StopReason::kPreempted:
      return "requeued, as it was preempted";
    case StopReason::kNodeLost:
      return "requeued, as the fault was not its own";
    case StopReason::kVacated:
      return "requeued, as its node was needed for maintenance";
    case StopReason::kContinued:
      return fmt::format("requeued to go on past its time limit ({} of {})", requeued.continuation,
                         job.spec().continuations);
    default:
      return "";  // The event before it has said why.
  }
}

std::string pace_text(const event::Paced& paced, const Job& job) {
  std::string text(describe(paced.pace));
  if (!paced.why.empty()) text += ", as " + paced.why;
  if (paced.pace == Pace::kFull && job.spec().time_limit)
    text += fmt::format(", with {} added to its time limit", format_duration(paced.given));
  return text;
}

std::string line_of(const JobEvent& happened, const Job& job) {
  using namespace event;
  using fmt::format;
  const auto text = Overloaded{
      [](const Changed& e) {
        Strings parts;
        for (const SpecChange::Part part : e.parts) parts.emplace_back(label(part));
        return format("changed {}: {}", by_whom(e.by), join(parts, ", "));
      },
      [](const Held& e) { return format("held {}", by_whom(e.by)); },
      [](const Released& e) { return format("released {}", by_whom(e.by)); },
      [](const Forced& e) { return format("put first {}", by_whom(e.by)); },
      [](const DependencyFailed& e) {
        return format("its dependency {} failed", format_dependency(e.dependency));
      },
      [](const DeadlineMissed&) { return std::string("it missed its deadline"); },
      [](const Allocated& e) {
        return "started on " + fold_hosts(nodes_of({.allocation = e.allocation}));
      },
      [](const StartFailed& e) { return format("could not start: on {}, {}", e.node, e.problem); },
      [](const Signalled& e) { return format("sent {} {}", signal_name(e.signal), by_whom(e.by)); },
      [](const LimitChanged& e) {
        return format("its time limit was {} {}",
                      e.limit ? "set to " + format_duration(*e.limit) : "lifted", by_whom(e.by));
      },
      [](const Suspended&) { return std::string("suspended by an administrator"); },
      [](const Resumed&) { return std::string("resumed by an administrator"); },
      [&](const Paced& e) { return pace_text(e, job); },
      [](const PreemptionWarned&) { return std::string("warned that it is being preempted"); },
      [](const Preempted&) { return std::string("preempted"); },
      [&](const SuspensionPlanned& e) {
        return format("to be suspended in {}, if another job still needs its CPUs",
                      format_duration(e.deadline - happened.at));
      },
      [](const Checkpointed& e) {
        return std::string(e.has_stopped ? "saved in a checkpoint, and stopped"
                                         : "saved in a checkpoint, and runs on");
      },
      [](const CheckpointFailed& e) { return "a checkpoint failed: " + e.problem; },
      [](const Restored& e) {
        return format("restored from its checkpoint{}{}", e.note.empty() ? "" : " ", e.note);
      },
      [&](const ScriptEnded& e) {
        return job.spec().kind == JobKind::kBatch ? "its script " + e.status.text()
                                                  : "its allocation was ended";
      },
      [](const AllocationEnded& e) { return "its command " + e.status.text(); },
      [](const OutOfMemory& e) {
        return format("the kernel killed one of its processes on {} for want of memory", e.node);
      },
      [](const NodeSilent& e) { return e.node + " stopped answering"; },
      [](const NodeLost& e) { return e.how; },
      [](const MachinesFailed& e) { return "the machines failed it: " + e.verdict.summary; },
      [](const Thawed& e) {
        return format("frozen for {} on {}, which was cut off from the cluster",
                      format_duration(std::chrono::ceil<std::chrono::seconds>(e.after)), e.node);
      },
      [](const LeftoversKilled& e) {
        return "killed what its script had left running: " + e.processes;
      },
      [](const Reopened& e) { return e.node + " returned with its result"; },
      [](const Adopted& e) {
        return format("started on {}, as its nodes reported after a restore",
                      fold_hosts(nodes_of({.allocation = e.allocation})));
      },
      [](const NodeDrained& e) { return format("{} was drained: {}", e.node, e.fault); },
      [](const FaultFound& e) { return e.text; },
      [](const CancelRequested& e) { return format("cancelled {}", by_whom(e.by)); },
      [](const RequeueRequested& e) {
        return format("requeued {}{}", e.holds ? "and held " : "", by_whom(e.by));
      },
      [](const SampleCounted&) { return std::string(); },
      [](const Note& e) { return e.text; },
      [&](const Requeued& e) { return requeue_text(e, job); },
      [](const HeldAfterFailedStarts&) { return std::string("held, as no node would start it"); },
      []<class Event>(const Event&) {
        static_assert(
            !requires { Event::kKind; }, "an event that is stored needs its prose");
        return std::string();
      }};
  return std::visit(text, happened.what);
}

}  // namespace

std::string_view kind_of(const JobEvent& event) {
  return std::visit(
      []<class Event>(const Event&) -> std::string_view {
        if constexpr (requires { Event::kKind; }) {
          return Event::kKind;
        } else {
          return "";
        }
      },
      event.what);
}

Strings describe(const JobEvent& event, const Job& job) {
  Strings lines{line_of(event, job)};
  const auto* allocated = std::get_if<event::Allocated>(&event.what);
  if (allocated != nullptr && allocated->cut_limit)
    lines.emplace_back("its time limit was cut, to end with its booking");
  std::erase(lines, "");
  return lines;
}

std::string_view by_whom(Actor actor) {
  return actor == Actor::kOwner ? "by its owner" : "by an administrator";
}

std::string_view describe(Pace pace) {
  return pace == Pace::kFrozen    ? "frozen"
         : pace == Pace::kStalled ? "stalled"
         : pace == Pace::kHalf    ? "at half speed"
                                  : "at full speed again";
}

}  // namespace muster::model
