// Whether a job could ever have what it asks for.
#include <fmt/core.h>

#include <algorithm>

#include "controller/state/limits.h"
#include "controller/state/nodes.h"
#include "resource/gpus.h"
#include "schedule/misfit.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using resource::Amounts;

/// Stands in for what a node that has never reported might have.
const Amounts kPlenty{65'535, 1ULL << 40, 1024, {}, 1ULL << 40};

std::optional<std::string> excess_in(const schedule::Limit& limit, const schedule::Totals& least,
                                     Duration time) {
  if (limit.jobs == 0U) return "no jobs at all";
  if (limit.time && time > *limit.time) return "a time limit of " + format_duration(*limit.time);
  const auto excess = find_excess(limit, {}, least);
  if (!excess) return std::nullopt;
  return describe_most(*excess) + (limit.per == schedule::Limit::Per::kJob ? "" : " at a time");
}

/// Where the site defines no QOS, any name is only recorded.
Result<void> check_qos(const schedule::Policy& policy, const schedule::JobClass& job,
                       const std::string& asked) {
  if (policy.qualities.empty()) return {};
  const schedule::Qos* qos = policy.qos(asked);
  const bool names_none = qos == nullptr && (asked.empty() || asked == schedule::kNormalQos);
  if (names_none) qos = policy.qos(job.qos);
  if (qos != nullptr ? policy.may_use(*qos, job) : names_none) return {};

  Strings open;
  for (const schedule::Qos& one : policy.qualities) {
    if (policy.may_use(one, job)) open.push_back(one.name);
  }
  Error error{
      .cause = fmt::format("there is no QOS '{}'", asked),
      .remedy = open.empty() ? "no QOS is open to this job" : "choose from " + join(open, ", ")};
  if (qos == nullptr) return fail(error);
  const std::string whom = !schedule::is_listed(job.queue, qos->queues)
                               ? "the queue " + join(qos->queues, ", ")
                           : !qos->users.empty() && !is_among(job.user, qos->users)
                               ? join(qos->users, ", ")
                               : "the group " + join(qos->groups, ", ");
  error.cause = fmt::format("the QOS {} is only for {}", qos->name, whom);
  return fail(error);
}

Result<void> check_limits(const schedule::Policy& policy, const schedule::JobClass& job,
                          const schedule::Totals& least, Duration time) {
  for (const schedule::Limit& limit : policy.limits) {
    const auto excess = excess_in(limit, least, time);
    if (!excess || policy.subjects(limit, job).empty()) continue;
    return fail({.cause = fmt::format("the job could never run: the site allows {} {}{}",
                                      limit.per == schedule::Limit::Per::kCluster
                                          ? "all jobs together"
                                          : fmt::format("each {}", label(limit.per)),
                                      *excess, describe_scope(limit)),
                 .remedy = limit.qos.empty() ? "ask for less, or for another queue"
                                             : "ask for less, or for another QOS"});
  }
  if (time != schedule::kNoLimit || policy.rate_of(job, least.resources) == 0) return {};
  for (const std::string& group : policy.lineage(job.group)) {
    if (std::ranges::count(policy.budgets, group, &schedule::Budget::group) == 0) continue;
    return fail(
        {.cause = fmt::format("the group {} has a budget, so its jobs need time limits", group),
         .remedy = "give one with --time"});
  }
  return {};
}

/// A job is billed and preempted as a whole, by the rules of its first part's queue.
Result<void> check_same_terms(const schedule::Policy& policy, const schedule::JobClass& first,
                              const schedule::JobClass& part, const Amounts& needed) {
  if (policy.queue(first.queue)->is_background == policy.queue(part.queue)->is_background &&
      policy.rate_of(first, needed) == policy.rate_of(part, needed))
    return {};
  return fail(
      {.cause = fmt::format(
           "one job cannot have parts in both {} and {}, which are billed or preempted differently",
           first.queue, part.queue),
       .remedy = "submit the parts as separate jobs"});
}

tl::unexpected<Error> unknown(std::string_view what, const std::string& name,
                              const Strings& known) {
  const auto meant = closest(name, known);
  return fail(
      {.cause = fmt::format("there is no {} '{}'", what, name),
       .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : "muster nodes lists them"});
}

/// Refuses a GPU type or a named resource that no node has.
Result<void> check_resources(const schedule::Shape& shape, const Amounts& most) {
  for (const resource::NamedAmount& one : totals_of(shape).resources.named) {
    if (resource::amount_of(most.named, one.name) != 0) continue;
    const std::string type(resource::gpu_type_in(one.name));
    Strings known;
    for (const resource::NamedAmount& there : most.named) {
      const std::string_view its_type = resource::gpu_type_in(there.name);
      if (its_type.empty() == type.empty())
        known.emplace_back(type.empty() ? there.name : its_type);
    }
    return fail({.cause = type.empty() ? fmt::format("no node has the resource '{}'", one.name)
                                       : fmt::format("no node has a GPU of the type '{}'", type),
                 .remedy = known.empty() ? "leave that out, or ask an administrator to declare it"
                                         : "choose from " + join(known, ", ")});
  }
  return {};
}

}  // namespace

Result<void> Nodes::check_policy(const model::Job& job, const schedule::Placement& least) const {
  const model::JobSpec& asked = job.spec();
  const schedule::Policy& policy = config_.policy;
  const schedule::UserInfo user_info = state_.user_info(job.user);
  if (policy.queue(asked.queue)->is_background && !asked.booking.empty())
    return fail(
        {.cause = "a background job cannot name a booking", .remedy = "choose another queue"});
  const auto names_users = [](const schedule::Limit& limit) { return !limit.users.empty(); };
  const bool needs_name =
      !policy.budgets.empty() || std::ranges::any_of(policy.limits, names_users);
  if (needs_name && state_.users.find(job.user) == nullptr) {
    return fail({.cause = "the controller cannot look you up, and so cannot tell your limits",
                 .remedy = "try again in a minute, or tell an administrator"});
  }
  const std::string group = group_of(job);
  if (policy.group(asked.account) != nullptr && group != asked.account) {
    return fail({.cause = fmt::format("you are not a member of the group {}", asked.account),
                 .remedy = "leave out the account, and it is charged to " + group});
  }
  const Duration limit = asked.time_limit.value_or(schedule::kNoLimit);
  const schedule::JobClass its_class = policy.classify(user_info, group, asked.queue, asked.qos);
  // A job that keeps a QOS which is no longer defined has the default one.
  const model::Job* before = state_.find_live(job.id);
  const bool is_new = job.id == JobId{} || job.id > state_.last_id() ||
                      (before != nullptr && before->spec().qos != asked.qos);
  const std::string qos = is_new || policy.qos(asked.qos) != nullptr ? asked.qos : "";
  auto allowed = check_qos(policy, its_class, qos).and_then([&] {
    return check_limits(policy, its_class, with_licences(totals_of(least), asked.licences), limit);
  });
  if (!allowed) return allowed;
  // Otherwise a later part could use a queue's nodes and escape its limits.
  for (const model::Component& part : asked.components) {
    if (part.queue.value_or(asked.queue) == asked.queue) continue;
    schedule::JobClass of_part = its_class;
    of_part.queue = *part.queue;
    const schedule::Totals needed = totals_of(schedule::shape_of(part));
    allowed = check_same_terms(policy, its_class, of_part, needed.resources)
                  .and_then([&] { return check_qos(policy, of_part, qos); })
                  .and_then([&] { return check_limits(policy, of_part, needed, limit); });
    if (!allowed) return allowed;
  }
  if (next_start(policy, asked.queue, limit, job.submitted)) return {};
  return fail({.cause = fmt::format(
                   "at no time of the week may a job in the queue {} run for "
                   "more than {}",
                   asked.queue, format_duration(longest_ever(policy, asked.queue, job.submitted))),
               .remedy = "ask for less time, or let it go on past its limit with --continue"});
}

Result<void> Nodes::check_queue(const model::Job& job, const std::string& queue) const {
  const schedule::QueuePolicy* in = config_.policy.queue(queue);
  if (in == nullptr) {
    Strings names;
    for (const auto& one : config_.policy.queues) names.push_back(one.name);
    return unknown("queue", queue, names);
  }
  if (in->max_time && job.spec().time_limit.value_or(schedule::kNoLimit) > *in->max_time) {
    return fail({.cause = fmt::format("jobs in the queue {} may run for at most {}", in->name,
                                      format_duration(*in->max_time)),
                 .remedy = "ask for less time, or for another queue"});
  }
  const auto is_let_in = [&](const std::string& one) {
    return schedule::is_listed(one, in->groups);
  };
  if (!in->groups.empty() &&
      std::ranges::none_of(config_.policy.lineage(group_of(job)), is_let_in)) {
    return fail({.cause = fmt::format("the queue {} is only for jobs of the group {}", queue,
                                      join(in->groups, ", ")),
                 .remedy = "choose another queue, or name such a group with --account"});
  }
  if (in->users.empty() || is_among(state_.user_info(job.user), in->users)) return {};
  return fail({.cause = fmt::format("the queue {} is only for {}", queue, join(in->users, ", ")),
               .remedy = "choose another queue"});
}

Result<void> Nodes::check_names(const model::Component& asked) const {
  for (const Strings* names : {&asked.only_nodes, &asked.required_nodes, &asked.excluded_nodes}) {
    if (auto known = check_exist(*names); !known) return known;
  }
  if (asked.features.empty()) return {};
  std::set<std::string> features;
  for (const Node& node : nodes_)
    features.insert(node.config.features.begin(), node.config.features.end());
  for (const std::string& feature : asked.features) {
    if (!features.contains(feature) && !contains(feature, "|"))
      return unknown("node with the feature", feature, {features.begin(), features.end()});
  }
  return {};
}

Result<void> Nodes::check_licences(const model::JobSpec& asked) const {
  const resource::NamedAmounts& all = config_.policy.licences;
  for (const resource::NamedAmount& one : asked.licences) {
    if (resource::amount_of(all, one.name) >= one.count) continue;
    return fail({.cause = fmt::format("the job needs {} for '{}', and the site has {}",
                                      count_of(one.count, "licence"), one.name,
                                      resource::amount_of(all, one.name)),
                 .remedy = all.empty() ? "leave that out, or ask an administrator to declare it"
                                       : "the site's are " + resource::format_amounts(all)});
  }
  return {};
}

Result<void> Nodes::check_possible(const model::Job& job) const {
  const model::JobSpec& asked = job.spec();
  for (const model::Component& part : asked.components) {
    auto checked = check_queue(job, part.queue.value_or(asked.queue)).and_then([&] {
      return check_names(part);
    });
    if (!checked) return checked;
  }
  if (auto checked = check_licences(asked); !checked) return checked;

  const schedule::Shape shape = shape_of(job, asked.queue);
  std::vector<schedule::Capacity> capacities;
  capacities.reserve(nodes_.size());
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    Amounts all = amounts_of(id, kPlenty);
    if (!record(id).hardware && std::ranges::all_of(gpu_types(id), &std::string::empty)) {
      for (const resource::NamedAmount& one : totals_of(shape).resources.named)
        all += {.named = resource::gpu_amounts(resource::gpu_type_in(one.name), all.gpus).named};
    }
    capacities.push_back({.total = all, .free = all, .node = id, .geometry = geometry_of(id)});
  }
  auto placement = place(shape, capacities);
  if (!placement) {
    Amounts most;
    for (const schedule::Capacity& capacity : capacities) most = most_of(most, capacity.total);
    if (auto checked = check_resources(shape, most); !checked) return checked;
    if (asked.checkpoint && fits_without_checkpoints(job)) {
      return fail({.cause = "no node that suits the job offers checkpoints",
                   .remedy = "a node does if `criu check` passes there, and users may make user "
                             "namespaces"});
    }
    Error error = explain_misfit(shape, capacities);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const auto lacking = lacks_for(id_at<NodeId>(i), asked);
      if (lacking.empty() || lacking.front() == protocol::kCheckpointCapability) continue;
      error.remedy =
          fmt::format("Muster on {} lacks the feature {}: ask an administrator to upgrade it",
                      nodes_[i].config.name, lacking.front());
    }
    return fail(error);
  }
  // Of a node that has never reported, only what was asked for is known to be taken.
  for (schedule::NodePlacement& share : *placement) {
    if (share.resources.cpus == kPlenty.cpus)
      share.resources.cpus = std::uint64_t{share.tasks} * shape.cpus_per_task;
    if (share.resources.gpus == kPlenty.gpus) share.resources.gpus = shape.per_node.gpus;
    if (share.resources.memory_mib == kPlenty.memory_mib)
      share.resources.memory_mib = shape.per_node.memory_mib;
  }
  return check_policy(job, *placement);
}

bool Nodes::fits_without_checkpoints(model::Job job) const {
  model::JobSpec plain = job.spec();
  plain.checkpoint.reset();
  job.revision.current = std::make_shared<const model::JobSpec>(std::move(plain));
  return check_possible(job).has_value();
}

Error Nodes::explain_misfit(const schedule::Shape& shape,
                            std::span<const schedule::Capacity> capacities) const {
  if (!shape.others.empty()) {
    std::vector<schedule::Shape> parts = shape.others;
    parts.insert(parts.begin(), shape)->others.clear();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (place(parts[i], capacities)) continue;
      Error error = explain_misfit(parts[i], capacities);
      error.cause += fmt::format(" (its part {} of {})", i + 1, parts.size());
      return error;
    }
  }
  const std::string why = !shape.others.empty()
                              ? "each of its parts would fit, but not all together"
                              : schedule::why_it_cannot_fit(shape, capacities);
  return {.cause = "the job could never run: " + why, .remedy = "muster nodes shows what there is"};
}

}  // namespace muster::controller
