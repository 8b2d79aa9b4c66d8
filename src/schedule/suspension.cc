#include "schedule/suspension.h"

#include <algorithm>
#include <vector>

#include "base/ids.h"

namespace muster::schedule {
namespace {

/// For each node, when the latest of its borrowers started. An earmark is about to be one.
std::vector<std::optional<Instant>> latest_borrowers(const Machine& machine,
                                                     const std::vector<Slot>& earmarks) {
  std::vector<std::optional<Instant>> latest(machine.size());
  for (const auto& [id, job] : machine.running()) {
    for (const NodePlacement& share : job.placement) {
      std::optional<Instant>& on_node = latest[number(share.node)];
      if (share.borrows_cpus && on_node < job.since) on_node = job.since;
    }
  }
  for (const Slot& slot : earmarks) {
    for (const NodePlacement& share : slot.placement) latest[number(share.node)] = kNever;
  }
  return latest;
}

}  // namespace

void mark_borrowed_cpus(const Machine& machine, Placement& placement) {
  for (NodePlacement& share : placement) {
    share.borrows_cpus =
        machine.lent_cpus(share.node) != 0 &&
        machine.used(share.node).cpus + share.resources.cpus > machine.total(share.node).cpus;
  }
}

void settle_suspensions(Scheduler& scheduler, const std::set<JobId>& wanted, Instant now,
                        Decisions& decisions) {
  Machine& machine = scheduler.machine;
  const auto set = [&](JobId id, Instant at, bool is_suspended) {
    machine.set_suspension(id, at, is_suspended);
    decisions.suspensions.push_back(id);
  };
  for (const JobId id : wanted) {
    const Machine::RunningJob& job = machine.running().at(id);
    if (job.is_leaving) continue;
    if (job.suspend_at == kNever) {
      set(id, now + scheduler.accounts.queue_of(job.account).checkpoint_time, false);
    } else if (job.suspend_at <= now) {
      set(id, now, true);
    }
  }
  if (machine.suspensions().empty()) return;

  const auto borrowers = latest_borrowers(machine, decisions.earmarks);
  for (const JobId id : std::set(machine.suspensions())) {
    const Machine::RunningJob& job = machine.running().at(id);
    if (job.is_leaving) continue;
    // A count would not do: the job is pinned to its CPUs, and any later borrower may have them.
    // While a node is away, nobody can tell whether it is wanted.
    const auto holds_it_back = [&](const NodePlacement& share) {
      return machine.state(share.node) == Machine::State::kAway ||
             (job.is_suspended && borrowers[number(share.node)] >= job.suspend_at);
    };
    const Instant due =
        job.is_suspended ? job.suspend_at + scheduler.policy().overdue_after : job.suspend_at;
    if ((job.is_suspended || due <= now) && std::ranges::none_of(job.placement, holds_it_back)) {
      machine.end_suspension(id, scheduler.accounts.queue_of(job.account));
      decisions.suspensions.push_back(id);
    } else if (due > now) {
      decisions.again_at = std::min(decisions.again_at, due);
    } else if (job.is_suspended) {
      // Nodes that are never free must not keep it from running elsewhere.
      machine.mark_leaving(id);
      decisions.preemptions.push_back(id);
    }
  }
}

}  // namespace muster::schedule
