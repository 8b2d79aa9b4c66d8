#include "controller/state/limits.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::controller {
namespace {

/// A job that may run in several queues counts in each.
std::set<std::string> subjects_of(const schedule::Policy& policy, const ClusterState& state,
                                  const schedule::Limit& limit, const RequestClass& request) {
  const schedule::UserInfo user = state.user_info(request.user);
  const std::string group = policy.group_for(user, request.account);
  std::set<std::string> all;
  for (const std::string& queue : request.queues) {
    const Strings some = policy.subjects(limit, policy.classify(user, group, queue, request.qos));
    all.insert(some.begin(), some.end());
  }
  return all;
}

using CountChanges = std::map<RequestClass, std::int64_t>;

Result<void> check_growth(const schedule::Policy& policy, const ClusterState& state,
                          const schedule::Limit& limit, const CountChanges& changes) {
  std::map<std::string, std::int64_t> growth;
  std::set<UserId> users;
  for (const auto& [request, more] : changes) {
    for (const std::string& subject : subjects_of(policy, state, limit, request))
      growth[subject] += more;
    users.insert(request.user);
  }
  // Whoever is over a limit that was lowered may still change their jobs.
  std::erase_if(growth, [](const auto& entry) { return entry.second <= 0; });
  if (growth.empty()) return {};

  std::map<std::string, std::uint64_t> counts;
  for (const auto& [request, count] : state.counts_by_class()) {
    if (limit.per == schedule::Limit::Per::kUser && !users.contains(request.user)) continue;
    for (const std::string& subject : subjects_of(policy, state, limit, request))
      counts[subject] += count;
  }
  for (const auto& [subject, more] : growth) {
    const std::uint64_t total = counts[subject] + static_cast<std::uint64_t>(more);
    if (total <= *limit.submitted) continue;
    return fail(
        {.cause = fmt::format("{} may have {} waiting or running{}, and this would make {}",
                              describe_subject(limit, subject), count_of(*limit.submitted, "job"),
                              describe_scope(limit), total),
         .remedy = "submit fewer, or try again when some have ended",
         .kind = Error::Kind::kOverLimit});
  }
  return {};
}

Result<void> check_counts(const schedule::Policy& policy, const ClusterState& state,
                          const CountChanges& changes) {
  for (const schedule::Limit& limit : policy.limits) {
    if (!limit.submitted) continue;
    if (auto checked = check_growth(policy, state, limit, changes); !checked) return checked;
  }
  return {};
}

}  // namespace

std::string describe_most(const resource::Excess& excess) {
  if (excess.unit == "MiB") return format_bytes(excess.most * kMiB) + " of memory";
  if (excess.unit.starts_with(schedule::kLicencePrefix))
    return count_of(excess.most, excess.unit.substr(schedule::kLicencePrefix.size()) + " licence");
  const bool is_noun =
      excess.unit == "job" || excess.unit == "node" || excess.unit == "CPU" || excess.unit == "GPU";
  return is_noun ? count_of(excess.most, excess.unit)
                 : fmt::format("{} of {}", excess.most, excess.unit);
}

std::string describe_held(const resource::Excess& excess) {
  return excess.unit == "MiB" ? format_bytes(excess.held * kMiB) : std::to_string(excess.held);
}

std::string describe_subject(const schedule::Limit& limit, const std::string& subject) {
  if (limit.per == schedule::Limit::Per::kUser) return "each user";
  return fmt::format("the {}{}{}", label(limit.per), subject.empty() ? "" : " ", subject);
}

std::optional<Duration> longest_time(const schedule::Policy& policy,
                                     const schedule::JobClass& job) {
  std::optional<Duration> longest;
  for (const schedule::Limit& limit : policy.limits) {
    if (limit.time && !policy.subjects(limit, job).empty())
      longest = std::min(*limit.time, longest.value_or(*limit.time));
  }
  return longest;
}

Result<void> check_submitted(const schedule::Policy& policy, const ClusterState& state, UserId user,
                             const model::JobSpec& spec, std::size_t count) {
  return check_counts(policy, state,
                      {{RequestClass::of(user, spec), static_cast<std::int64_t>(count)}});
}

Result<void> check_submitted(const schedule::Policy& policy, const ClusterState& state,
                             std::span<const std::pair<JobId, model::Revision>> revised) {
  CountChanges changes;
  for (const auto& [id, revision] : revised) {
    const model::Job& job = state.live(id);
    --changes[RequestClass::of(job.user, job.spec())];
    ++changes[RequestClass::of(job.user, *revision.current)];
  }
  return check_counts(policy, state, changes);
}

}  // namespace muster::controller
