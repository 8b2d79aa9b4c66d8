#include "verdict/log/culprit.h"

#include <algorithm>

#include "verdict/log/root_cause.h"

namespace muster::verdict::log {
namespace {

using enum Cause;

bool is_any(Cause cause, std::initializer_list<Cause> causes) {
  return std::ranges::count(causes, cause) != 0;
}

bool tasks_are_ranks(const Findings& findings) {
  return std::ranges::none_of(findings.all, [](const Finding& f) { return f.rule->mpiexec; });
}

void merge(Parties& into, const Parties& more) {
  into.ranks.insert(more.ranks.begin(), more.ranks.end());
  into.hosts.insert(more.hosts.begin(), more.hosts.end());
}

/// Those named by every finding that passes `test`.
template <class Test>
Parties named_by_all(const Findings& findings, const Test& test) {
  Parties parties;
  for (const Finding& finding : findings.all) {
    if (!test(finding)) continue;
    const Parties named = named_by(finding, findings);
    if (named.ranks.size() + named.hosts.size() > 0 &&
        (parties.witness == nullptr || parties.ranks.size() < named.ranks.size())) {
      parties.witness = &finding;
    }
    merge(parties, named);
  }
  return parties;
}

/// The processes that are reported to have died in the most telling way.
Parties first_dead(const Finding& root, const Findings& findings) {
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
      Parties dead = named_by_all(findings, [&](const Finding& f) {
        return f.role == role && f.rule->broad == broad && could_be_culprit(f);
      });
      const bool is_one_of_many = root.count > 1 && dead.ranks.empty() && root.role != Role::kCrash;
      if (dead.witness != nullptr && !is_one_of_many) return dead;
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
bool is_whole_job(const Finding& root, const Parties& parties, const Findings& findings) {
  const bool none_started = root.count > 1 && parties.ranks.empty() &&
                            is_any(root.cause, {kMissingProgram, kMissingLibrary});
  if (!none_started && (parties.ranks.size() < 2 || !parties.ranks.contains(0))) return false;
  return named_by_all(findings, [](const Finding&) { return true; }).hosts.size() < 2;
}

}  // namespace

Parties named_by(const Finding& finding, const Findings& findings) {
  Parties parties{.ranks = finding.ranks, .hosts = {finding.hosts.begin(), finding.hosts.end()}};
  if (parties.ranks.empty() && tasks_are_ranks(findings)) parties.ranks = finding.tasks;
  return parties;
}

Parties culprits(const Finding& root, const Findings& findings) {
  if (root.role == Role::kVerdict) return named_by(root, findings);
  // Nobody is at fault for these, or everybody. And the end of a link that reports is no culprit.
  if (root.role == Role::kLink && root.cause == kNodeFailure)
    return {.hosts = named_by(root, findings).hosts};
  if (root.role == Role::kLink || root.role == Role::kFallout ||
      is_any(root.cause, {kTimeLimit, kCancelled, kPreempted, kTooFewSlots, kMpiMismatch, kHang})) {
    return {};
  }
  Parties parties = named_by_all(findings, [&](const Finding& f) {
    return &f == &root || (f.cause == root.cause && f.role == root.role && !f.rule->broad);
  });
  if (is_any(root.cause, {kLaunchConnect, kNodeFailure})) {
    parties.ranks.clear();
    return parties;
  }
  if (parties.ranks.empty() && !root.rule->anonymous) {
    const Parties dead = first_dead(root, findings);
    if (dead.witness != nullptr && agree(parties.hosts, dead.hosts)) {
      merge(parties, dead);
      parties.witness = dead.witness;
    }
  }
  if (parties.ranks.size() == 1 && parties.hosts.empty()) {
    const std::uint32_t rank = *parties.ranks.begin();
    if (findings.host_of_rank.contains(rank)) {
      parties.hosts = {findings.host_of_rank.at(rank)};
    } else if (tasks_are_ranks(findings) && findings.host_of_task.contains(rank)) {
      parties.hosts = {findings.host_of_task.at(rank)};
    }
  }
  if (parties.ranks.size() == 1 && parties.hosts.empty()) {
    // Hydra names the host of a process that a signal killed, and a label gave its rank.
    const Parties signalled = named_by_all(
        findings, [](const Finding& f) { return f.status && is_crash_signal(f.status->signal); });
    if (signalled.ranks.empty() && signalled.hosts.size() == 1) parties.hosts = signalled.hosts;
  }
  if (parties.hosts.size() > 1 && parties.ranks.size() == 1) parties.ranks.clear();
  const bool is_about_host =
      is_any(root.cause, {kOutOfMemory, kSharedMemory, kGpu, kFabric, kResourceLimit});
  if (!is_about_host && is_whole_job(root, parties, findings)) parties.hosts.clear();
  return parties;
}

}  // namespace muster::verdict::log
