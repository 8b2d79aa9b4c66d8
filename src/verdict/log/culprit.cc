#include "verdict/log/culprit.h"

#include <algorithm>

#include "verdict/log/root_cause.h"

namespace muster::verdict::log {
namespace {

using enum Cause;

bool is_any(Cause cause, std::initializer_list<Cause> causes) {
  return std::ranges::count(causes, cause) != 0;
}

void merge(RanksAndHosts& into, const RanksAndHosts& more) {
  into.ranks.insert(more.ranks.begin(), more.ranks.end());
  into.hosts.insert(more.hosts.begin(), more.hosts.end());
}

/// The ranks and hosts named by every finding that passes `test`.
template <class Test>
RanksAndHosts named_by_all(const Findings& findings, const Test& test) {
  RanksAndHosts involved;
  for (const Finding& finding : findings.all) {
    if (finding.is_of_later_step || !test(finding)) continue;
    const RanksAndHosts named = named_by(finding, findings);
    if (named.ranks.size() + named.hosts.size() > 0 &&
        (involved.corroboration == nullptr || involved.ranks.size() < named.ranks.size())) {
      involved.corroboration = &finding;
    }
    merge(involved, named);
  }
  return involved;
}

/// The processes that are reported to have died in the most telling way.
RanksAndHosts first_dead(const Finding& root, const Findings& findings) {
  const Finding* ending = ending_of(findings);
  const auto could_be_culprit = [&](const Finding& f) {
    const bool is_daemon = !f.tasks.empty() && f.ranks.empty() && !tasks_are_ranks(findings);
    // Survivors abort when they lose a peer, which says nothing of who crashed.
    const bool is_survivor = f.is_victim() || (root.status && root.status->signal != 0 &&
                                               f.role == Role::kAbort && !f.status);
    return !is_daemon && !is_survivor && (ending == nullptr || !precedes(*ending, f));
  };
  for (const Role role : {Role::kCrash, Role::kAbort, Role::kExit, Role::kKilled}) {
    // A launcher kills survivors too, so SIGKILL marks a culprit only where memory ran out.
    if (role == Role::kKilled && root.cause != kOutOfMemory) break;
    // Where many complained, a launcher still reports only the first that it saw leave.
    if (role == Role::kExit && root.count > 1 && root.role != Role::kCrash) break;
    for (const bool broad : {false, true}) {
      RanksAndHosts dead = named_by_all(findings, [&](const Finding& f) {
        return f.role == role && f.rule->broad == broad && could_be_culprit(f);
      });
      const bool is_one_of_many = root.count > 1 && dead.ranks.empty() && root.role != Role::kCrash;
      if (dead.corroboration != nullptr && !is_one_of_many) return dead;
    }
  }
  return {};
}

template <class Set>
bool agree(const Set& one, const Set& other) {
  return one.empty() || other.empty() || std::ranges::includes(one, other) ||
         std::ranges::includes(other, one);
}

/// A whole job that fails alike on its only host does not single that host out.
bool is_whole_job(const Finding& root, const RanksAndHosts& involved, const Findings& findings) {
  const bool none_started = root.count > 1 && involved.ranks.empty() &&
                            is_any(root.cause, {kMissingProgram, kMissingLibrary});
  if (!none_started && (involved.ranks.size() < 2 || !involved.ranks.contains(0))) return false;
  return named_by_all(findings, [](const Finding&) { return true; }).hosts.size() < 2;
}

}  // namespace

bool tasks_are_ranks(const Findings& findings) {
  return std::ranges::none_of(
      findings.all, [](const Finding& f) { return f.rule->mpiexec && !f.is_of_later_step; });
}

RanksAndHosts named_by(const Finding& finding, const Findings& findings) {
  RanksAndHosts involved{.ranks = finding.ranks,
                         .hosts = {finding.hosts.begin(), finding.hosts.end()}};
  if (involved.ranks.empty() && tasks_are_ranks(findings)) involved.ranks = finding.tasks;
  return involved;
}

RanksAndHosts culprits(const Finding& root, const Findings& findings) {
  // These causes single out no rank or host, and the side that reports a broken link is not at
  // fault.
  if (root.role == Role::kLink && root.cause == kNodeFailure)
    return {.hosts = named_by(root, findings).hosts};
  if (root.role == Role::kLink || root.role == Role::kFallout ||
      is_any(root.cause, {kTimeLimit, kCancelled, kPreempted, kTooFewSlots, kMpiMismatch, kHang})) {
    return {};
  }
  RanksAndHosts involved = named_by_all(findings, [&](const Finding& f) {
    return &f == &root || (f.cause == root.cause && f.role == root.role && !f.rule->broad);
  });
  if (is_any(root.cause, {kLaunchConnect, kNodeFailure})) {
    involved.ranks.clear();
    return involved;
  }
  // Victims print tracebacks too.
  if (root.role == Role::kAbort && !std::ranges::includes(findings.victims, involved.ranks))
    std::erase_if(involved.ranks, [&](auto rank) { return findings.victims.contains(rank); });
  if (involved.ranks.empty() && !root.rule->anonymous) {
    const RanksAndHosts dead = first_dead(root, findings);
    if (dead.corroboration != nullptr && agree(involved.hosts, dead.hosts)) {
      merge(involved, dead);
      involved.corroboration = dead.corroboration;
    }
  }
  if (involved.ranks.size() == 1 && involved.hosts.empty()) {
    const std::uint32_t rank = *involved.ranks.begin();
    if (findings.host_of_rank.contains(rank)) {
      involved.hosts = {findings.host_of_rank.at(rank)};
    } else if (tasks_are_ranks(findings) && findings.host_of_task.contains(rank)) {
      involved.hosts = {findings.host_of_task.at(rank)};
    }
  }
  if (involved.ranks.size() == 1 && involved.hosts.empty()) {
    // Hydra names the host of a process that a signal killed, and a label gave its rank.
    const RanksAndHosts signalled = named_by_all(
        findings, [](const Finding& f) { return f.status && is_crash_signal(f.status->signal); });
    if (signalled.ranks.empty() && signalled.hosts.size() == 1) involved.hosts = signalled.hosts;
  }
  if (involved.hosts.size() > 1 && involved.ranks.size() == 1) involved.ranks.clear();
  const bool is_about_host =
      is_any(root.cause, {kOutOfMemory, kSharedMemory, kGpu, kFabric, kResourceLimit});
  if (!is_about_host && is_whole_job(root, involved, findings)) involved.hosts.clear();
  return involved;
}

}  // namespace muster::verdict::log
