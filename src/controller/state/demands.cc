// What a job asks of the scheduler.
#include <fmt/core.h>

#include <algorithm>

#include "controller/state/nodes.h"
#include "schedule/timetable.h"

namespace muster::controller {
namespace {

bool has(const Strings& list, const std::string& item) {
  return std::ranges::count(list, item) != 0;
}

void give_default_memory(schedule::Shape& shape, const config::Config& config,
                         const std::string& queue) {
  const schedule::QueuePolicy* in = config.policy.queue(queue);
  if (in != nullptr && in->default_memory_per_node_mib) {
    shape.per_node.memory_mib = *in->default_memory_per_node_mib;
  } else if (in != nullptr && in->default_memory_per_cpu_mib) {
    shape.memory_per_cpu_mib = *in->default_memory_per_cpu_mib;
  } else {
    shape.memory_per_cpu_mib = config.default_memory_per_cpu_mib;
  }
}

/// A limit on nodes becomes part of the request. Otherwise the job would be offered scattered CPUs
/// that it may not take, and never have room kept for it. Nothing if no limit bears on it.
std::optional<model::JobSpec> within_node_limits(
    const model::JobSpec& spec, const schedule::Policy& policy,
    const std::function<schedule::JobClass()>& classify) {
  const model::Component& asked = spec.first();
  const bool leaves_nodes_open =
      asked.most_nodes || (!asked.nodes && !asked.tasks_per_node && asked.tasks > 1U);
  if (spec.components.size() > 1 || !leaves_nodes_open) return std::nullopt;
  const std::uint64_t unlimited = asked.most_nodes.value_or(asked.tasks.value_or(1));
  std::uint64_t most = unlimited;
  for (const schedule::Limit& limit : policy.limits) {
    if (limit.nodes && !policy.subjects(limit, classify()).empty())
      most = std::min(most, *limit.nodes);
  }
  if (most == unlimited || most < asked.nodes.value_or(1)) return std::nullopt;
  model::JobSpec bounded = spec;
  bounded.first().wants_fewest_nodes = asked.wants_fewest_nodes || !asked.most_nodes;
  bounded.first().nodes = asked.nodes.value_or(1);
  bounded.first().most_nodes = static_cast<std::uint32_t>(most);
  return bounded;
}

}  // namespace

std::shared_ptr<const schedule::NodeSet> Nodes::allowed_for(const model::Job& job,
                                                            const model::Component& asked,
                                                            const std::string& queue) const {
  const bool is_usual =
      job.avoided_nodes.empty() && &asked == &job.spec().first() && queue == job.spec().queue;
  if (is_usual && last_set_.first == job.revision.current) return last_set_.second;

  Strings shunned = asked.excluded_nodes;
  shunned.insert(shunned.end(), job.avoided_nodes.begin(), job.avoided_nodes.end());
  // Jobs share a set, whatever they need, for as long as no node lacks anything.
  const bool any_lacks =
      std::ranges::any_of(nodes_, [](const Node& node) { return !node.lacks.empty(); });
  SetKey key{asked.queue.value_or(queue), asked.features, asked.only_nodes, std::move(shunned),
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
  if (is_usual) last_set_ = {job.revision.current, found->second};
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

bool Nodes::counts_memory(const model::Job& job, const std::string& queue) const {
  const schedule::Policy& policy = config_.policy;
  const schedule::QueuePolicy* in = policy.queue(queue);
  return (in != nullptr && in->billing.memory_gib != 0) ||
         std::ranges::any_of(policy.limits, [&](const schedule::Limit& limit) {
           return limit.resources.memory_mib &&
                  !policy.subjects(limit, class_of(job, queue)).empty();
         });
}

std::uint64_t Nodes::least_memory_per_cpu(const schedule::NodeSet& among) const {
  std::uint64_t least = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    const resource::Amounts all = among[i] ? total(id_at<NodeId>(i)) : resource::Amounts{};
    const std::uint64_t each = all.cpus == 0 ? 0 : all.memory_mib / all.cpus;
    if (each != 0 && (least == 0 || each < least)) least = each;
  }
  return least;
}

schedule::Shape Nodes::shape_of(const model::Job& job, const std::string& queue) const {
  schedule::Shape whole = schedule::shape_of(job.spec());
  for (std::size_t i = 0; i < job.spec().components.size(); ++i) {
    const model::Component& asked = job.spec().components[i];
    schedule::Shape& shape = i == 0 ? whole : whole.others[i - 1];
    shape.allowed = allowed_for(job, asked, queue);
    const schedule::QueuePolicy* in = config_.policy.queue(asked.queue.value_or(queue));
    if (in != nullptr && in->is_exclusive) shape.exclusive = true;
    if (!asked.per_node.memory_mib && !asked.memory_per_cpu_mib && !asked.gpus.memory_per_gpu_mib &&
        !shape.exclusive) {
      give_default_memory(shape, config_, asked.queue.value_or(queue));
      // Otherwise a job could escape a limit or a charge by asking for no memory.
      if (shape.per_node.memory_mib == 0 && shape.memory_per_cpu_mib == 0 &&
          (counts_memory(job, queue) || (asked.queue && counts_memory(job, *asked.queue))))
        shape.memory_per_cpu_mib = least_memory_per_cpu(*shape.allowed);
    }
    // A node that has been removed since gets an id that none has, so the job cannot start.
    std::set<NodeId> required;
    for (const std::string& name : asked.required_nodes)
      required.insert(find(name).value_or(id_at<NodeId>(size())));
    if (!required.empty()) shape.extras->required.assign(required.begin(), required.end());
  }
  return whole;
}

std::string Nodes::group_of(const model::Job& job) const {
  return config_.policy.group_for(state_.user_info(job.user), job.spec().account);
}

schedule::JobClass Nodes::class_of(const model::Job& job, const std::string& queue) const {
  return config_.policy.classify(state_.user_info(job.user), group_of(job), queue, job.spec().qos);
}

schedule::Demand Nodes::demand_of(const model::Job& job, const std::string& queue,
                                  schedule::Accounts& accounts) const {
  constexpr Duration kUsualSwitchWait = 5min;
  const model::JobSpec& asked = job.spec();
  const Duration site_wait = config_.policy.switch_wait;
  std::optional<model::Job> bounded;
  if (auto spec = within_node_limits(asked, config_.policy, [&] { return class_of(job, queue); })) {
    bounded.emplace(job).revision.current =
        std::make_shared<const model::JobSpec>(std::move(*spec));
  }
  return {.shape = shape_of(bounded ? *bounded : job, queue),
          .limit = asked.time_limit.value_or(schedule::kNoLimit),
          .account = accounts.open(state_.user_info(job.user), group_of(job), queue, asked.qos),
          .nice = asked.nice,
          .is_forced = job.is_forced,
          .is_elastic = asked.has_default_limit,
          .most_switches = asked.switches.value_or(0),
          // The nodes stand idle while it waits, so the site bounds that.
          .switch_wait = asked.switches ? std::min(asked.switch_wait.value_or(schedule::kNoLimit),
                                                   std::max(site_wait, kUsualSwitchWait))
                                        : site_wait,
          .booking = asked.booking,
          .licences = asked.licences,
          .excludes_other_users = asked.first().excludes_other_users};
}

}  // namespace muster::controller
