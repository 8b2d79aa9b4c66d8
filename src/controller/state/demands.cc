// What a job asks of the scheduler, and whether it could ever have it.
#include <fmt/core.h>

#include <algorithm>

#include "controller/state/nodes.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

using resource::Amounts;

/// Stands in for what a node that has never reported might have.
const Amounts kPlenty{65'535, 1ULL << 40, 1024};

bool has(const Strings& list, const std::string& item) {
  return std::ranges::count(list, item) != 0;
}

std::optional<std::string> excess_in(const schedule::Limit& limit, const schedule::Totals& least) {
  if (limit.jobs == 0U) return "no jobs at all";
  const auto excess = find_excess(limit, {}, least);
  return excess ? std::optional(count_of(excess->most, excess->unit) + " at a time") : std::nullopt;
}

}  // namespace

std::shared_ptr<const schedule::NodeSet> Nodes::allowed_for(const model::Job& job) const {
  const bool avoids_none = job.avoided_nodes.empty();
  if (avoids_none && last_set_.first == job.revision.current) return last_set_.second;

  const model::Component& asked = job.spec().first();
  Strings shunned = asked.excluded_nodes;
  shunned.insert(shunned.end(), job.avoided_nodes.begin(), job.avoided_nodes.end());
  // Jobs share a set, whatever they need, for as long as no node lacks anything.
  const bool any_lacks =
      std::ranges::any_of(nodes_, [](const Node& node) { return !node.lacks.empty(); });
  SetKey key{job.spec().queue, asked.features, asked.only_nodes, std::move(shunned),
             any_lacks ? protocol::needed_by(job.spec()) : protocol::Capabilities()};
  auto found = sets_.find(key);
  if (found == sets_.end()) {
    if (sets_.size() >= sweep_sets_at_) {
      std::erase_if(sets_, [](const auto& entry) { return entry.second.use_count() == 1; });
      sweep_sets_at_ = 2 * sets_.size() + 64;
    }
    const auto set = std::make_shared<const schedule::NodeSet>(find_allowed(key));
    found = sets_.emplace(std::move(key), set).first;
  }
  if (avoids_none) last_set_ = {job.revision.current, found->second};
  return found->second;
}

schedule::NodeSet Nodes::find_allowed(const SetKey& key) const {
  const auto& [queue, features, only_nodes, shunned, needed] = key;
  const auto set_of = [&](const Strings& names, bool if_empty) {
    schedule::NodeSet set(nodes_.size(), names.empty() && if_empty);
    for (const std::string& name : names) {
      if (const auto id = find(name)) set[number(*id)] = true;
    }
    return set;
  };
  const schedule::QueuePolicy* in = config_.policy.queue(queue);
  schedule::NodeSet set = in != nullptr ? set_of(in->nodes, true) : set_of({}, false);
  const schedule::NodeSet chosen = set_of(only_nodes, true);
  const schedule::NodeSet refused = set_of(shunned, false);
  for (std::size_t i = 0; i < set.size(); ++i) {
    const auto is_there = [&](const auto& feature) {
      return std::ranges::any_of(split(feature, '|'), [&](std::string_view choice) {
        return has(nodes_[i].config.features, std::string(choice));
      });
    };
    const auto is_lacking = [&](const std::string& one) { return has(nodes_[i].lacks, one); };
    set[i] = set[i] && chosen[i] && !refused[i] && std::ranges::all_of(features, is_there) &&
             std::ranges::none_of(needed, is_lacking);
  }
  return set;
}

schedule::Shape Nodes::shape_of(const model::Job& job) const {
  const model::Component& asked = job.spec().first();
  schedule::Shape shape = schedule::shape_of(asked);
  shape.allowed = allowed_for(job);
  if (!asked.per_node.memory_mib && !asked.memory_per_cpu_mib && !asked.exclusive)
    shape.memory_per_cpu_mib = config_.default_memory_per_cpu_mib;
  return shape;
}

std::string Nodes::group_of(const model::Job& job) const {
  return config_.policy.group_for(state_.user_info(job.user), job.spec().account);
}

schedule::Demand Nodes::demand_of(const model::Job& job) {
  constexpr Duration kUsualSwitchWait = 5min;
  const model::JobSpec& asked = job.spec();
  const Duration site_wait = config_.policy.switch_wait;
  return {
      .shape = shape_of(job),
      .limit = asked.time_limit.value_or(schedule::kNoLimit),
      .account = scheduler_.accounts.open(state_.user_info(job.user), group_of(job), asked.queue),
      .nice = asked.nice,
      .is_forced = job.is_forced,
      .is_elastic = asked.has_default_limit,
      .most_switches = asked.switches.value_or(0),
      // The nodes stand idle while it waits, so the site bounds that.
      .switch_wait = asked.switches ? std::min(asked.switch_wait.value_or(schedule::kNoLimit),
                                               std::max(site_wait, kUsualSwitchWait))
                                    : site_wait,
      .booking = asked.booking};
}

Result<void> Nodes::check_policy(const model::Job& job, const schedule::Placement& least) const {
  const model::JobSpec& asked = job.spec();
  const schedule::Policy& policy = config_.policy;
  const schedule::UserInfo user_info = state_.user_info(job.user);
  const Strings& users = policy.queue(asked.queue)->users;
  if (!users.empty() && !is_among(user_info, users)) {
    return fail(
        {.cause = fmt::format("the queue {} is only for {}", asked.queue, join(users, ", ")),
         .remedy = "choose another queue"});
  }
  if (policy.queue(asked.queue)->is_background && !asked.booking.empty())
    return fail(
        {.cause = "a background job cannot name a booking", .remedy = "choose another queue"});
  const auto names_users = [](const schedule::Limit& limit) { return !limit.users.empty(); };
  if (state_.users.find(job.user) == nullptr && std::ranges::any_of(policy.limits, names_users)) {
    return fail({.cause = "the controller cannot look you up, and so cannot tell your limits",
                 .remedy = "try again in a minute, or tell an administrator"});
  }
  const std::string group = group_of(job);
  if (policy.group(asked.account) != nullptr && group != asked.account) {
    return fail({.cause = fmt::format("you are not a member of the group {}", asked.account),
                 .remedy = "leave out the account, and it is charged to " + group});
  }
  for (const schedule::Limit& limit : policy.limits) {
    const auto excess = excess_in(limit, totals_of(least));
    if (!excess || !policy.applies(limit, user_info, group, asked.queue)) continue;
    return fail({.cause = fmt::format("the job could never run: the site allows each {} {}",
                                      label(limit.per), *excess),
                 .remedy = "ask for less, or for another queue"});
  }
  const Duration limit = asked.time_limit.value_or(schedule::kNoLimit);
  if (next_start(policy, asked.queue, limit, job.submitted)) return {};
  return fail({.cause = fmt::format(
                   "at no time of the week may a job in the queue {} run for "
                   "more than {}",
                   asked.queue, format_duration(longest_ever(policy, asked.queue, job.submitted))),
               .remedy = "ask for less time, or let it go on past its limit with --continue"});
}

Result<void> Nodes::check_possible(const model::Job& job) const {
  const model::JobSpec& asked = job.spec();
  const auto unknown = [](std::string_view what, const std::string& name, const Strings& known) {
    const auto meant = closest(name, known);
    return fail(
        {.cause = fmt::format("there is no {} '{}'", what, name),
         .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : "muster nodes lists them"});
  };
  const schedule::QueuePolicy* in = config_.policy.queue(asked.queue);
  if (in == nullptr) {
    Strings names;
    for (const auto& one : config_.policy.queues) names.push_back(one.name);
    return unknown("queue", asked.queue, names);
  }
  if (in->max_time && asked.time_limit.value_or(schedule::kNoLimit) > *in->max_time) {
    return fail({.cause = fmt::format("jobs in the queue {} may run for at most {}", in->name,
                                      format_duration(*in->max_time)),
                 .remedy = "ask for less time, or for another queue"});
  }
  for (const Strings* names : {&asked.first().only_nodes, &asked.first().excluded_nodes}) {
    for (const std::string& name : *names) {
      if (!find(name)) return unknown("node", name, {});
    }
  }
  if (!asked.first().features.empty()) {
    std::set<std::string> features;
    for (const Node& node : nodes_)
      features.insert(node.config.features.begin(), node.config.features.end());
    for (const std::string& feature : asked.first().features) {
      if (!features.contains(feature) && !contains(feature, "|"))
        return unknown("node with the feature", feature, {features.begin(), features.end()});
    }
  }

  std::vector<schedule::Capacity> capacities;
  capacities.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const Amounts all =
        node.config.declared.or_else(state_.node(node.config.name).hardware.value_or(kPlenty));
    capacities.push_back({all, all, id_at<NodeId>(capacities.size())});
  }
  const schedule::Shape shape = shape_of(job);
  auto placement = place(shape, capacities);
  if (!placement) {
    Error error = explain_misfit(shape, capacities);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const auto lacking = lacks_for(id_at<NodeId>(i), asked);
      if (lacking.empty()) continue;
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
  }
  return check_policy(job, *placement);
}

Error Nodes::explain_misfit(const schedule::Shape& shape,
                            std::span<const schedule::Capacity> capacities) const {
  std::uint64_t nodes = 0;
  std::uint64_t cpus = 0;
  Amounts most;
  for (std::size_t i = 0; i < capacities.size(); ++i) {
    const Amounts& all = capacities[i].total;
    if (!(*shape.allowed)[i] || all.cpus == 0) continue;
    ++nodes;
    cpus += all.cpus;
    most = most_of(most, all);
  }
  const std::uint64_t tasks_on_one =
      shape.nodes == 0 ? 1 : (shape.tasks + shape.nodes - 1) / shape.nodes;
  const std::uint64_t cpus_on_one = tasks_on_one * shape.cpus_per_task;
  const double memory_on_one =
      static_cast<double>(shape.per_node.memory_mib) +
      static_cast<double>(cpus_on_one) * static_cast<double>(shape.memory_per_cpu_mib);
  const auto on_a_node = [](const std::string& needed, const std::string& there) {
    return fmt::format("it needs {} on a node, and the most that one open to it has is {}", needed,
                       there);
  };
  std::string why = "the nodes open to it do not have enough CPUs, memory and GPUs together";
  if (nodes < std::max(shape.nodes, 1U)) {
    why = fmt::format("it needs {}, and its queue, features and node lists leave it {}",
                      count_of(std::max(shape.nodes, 1U), "node"), nodes);
  } else if (cpus_on_one > most.cpus) {
    why = on_a_node(count_of(cpus_on_one, "CPU"), std::to_string(most.cpus));
  } else if (shape.cpus() > cpus) {
    why = fmt::format("it needs {} CPUs, and the nodes open to it have {}", shape.cpus(), cpus);
  } else if (memory_on_one > static_cast<double>(most.memory_mib)) {
    why = on_a_node(fmt::format("{:.0f} MiB of memory", memory_on_one),
                    fmt::format("{} MiB", most.memory_mib));
  } else if (shape.per_node.gpus > most.gpus) {
    why = on_a_node(count_of(shape.per_node.gpus, "GPU"), std::to_string(most.gpus));
  }
  return {.cause = "the job could never run: " + why, .remedy = "muster nodes shows what there is"};
}

}  // namespace muster::controller
