#include "controller/state/limits.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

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

SubmittedCounts::SubmittedCounts(const schedule::Policy& policy, ClusterState& state)
    : policy_(policy), state_(state) {
  state.set_count_listener(
      [this](const RequestClass& request, std::int64_t change) { add(counts_, request, change); });
}

void SubmittedCounts::recount() {
  counts_.clear();
  if (std::ranges::none_of(policy_.limits,
                           [](const auto& one) { return one.submitted.has_value(); }))
    return;
  std::map<RequestClass, std::int64_t> classes;
  for (const auto& [id, job] : state_.live_jobs()) {
    if (!is_over(job.state)) ++classes[RequestClass::of(job.user, job.spec())];
  }
  for (const auto& [request, count] : classes) add(counts_, request, count);
}

void SubmittedCounts::add(Counts& counts, const RequestClass& request, std::int64_t change) const {
  for (std::size_t i = 0; i < policy_.limits.size(); ++i) {
    if (!policy_.limits[i].submitted) continue;
    for (const std::string& subject : subjects_of(policy_, state_, policy_.limits[i], request)) {
      if ((counts[{i, subject}] += change) == 0) counts.erase({i, subject});
    }
  }
}

Result<void> SubmittedCounts::check_growth(const Counts& growth) const {
  for (const auto& [key, more] : growth) {
    const schedule::Limit& limit = policy_.limits[key.first];
    const auto present = counts_.find(key);
    const std::int64_t total = more + (present == counts_.end() ? 0 : present->second);
    // Whoever is over a limit that was lowered may still change their jobs.
    if (more < 0 || std::cmp_less_equal(total, *limit.submitted)) continue;
    return fail(
        {.cause = fmt::format("{} may have {} waiting or running{}, and this would make {}",
                              describe_subject(limit, key.second),
                              count_of(*limit.submitted, "job"), describe_scope(limit), total),
         .remedy = "submit fewer, or try again when some have ended",
         .kind = Error::Kind::kOverLimit});
  }
  return {};
}

Result<void> SubmittedCounts::check(UserId user, const model::JobSpec& spec,
                                    std::size_t count) const {
  Counts growth;
  add(growth, RequestClass::of(user, spec), static_cast<std::int64_t>(count));
  return check_growth(growth);
}

Result<void> SubmittedCounts::check(
    std::span<const std::pair<JobId, model::Revision>> revised) const {
  std::map<RequestClass, std::int64_t> changes;
  for (const auto& [id, revision] : revised) {
    const model::Job& job = state_.live(id);
    --changes[RequestClass::of(job.user, job.spec())];
    ++changes[RequestClass::of(job.user, *revision.current)];
  }
  Counts growth;
  for (const auto& [request, change] : changes) add(growth, request, change);
  return check_growth(growth);
}

}  // namespace muster::controller
