#include "controller/nodes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "schedule/backfill.h"

namespace muster::controller {
namespace {

using schedule::Resources;

/// Stands in for what a node that has never reported might have.
constexpr Resources kPlenty{65'535, 1ULL << 40, 1024};

bool has(const Strings& list, const std::string& item) {
  return std::ranges::count(list, item) != 0;
}

Resources declared_or(const NodeConfig& node, const Resources& found) {
  return {node.cpus.value_or(found.cpus), node.memory_mib.value_or(found.memory_mib),
          node.gpus.value_or(found.gpus)};
}

}  // namespace

void Nodes::configure() {
  std::map<std::string, Node> known;
  for (Node& node : std::exchange(nodes_, {})) known[node.config.name] = node;
  ids_.clear();
  sets_.clear();
  const auto add = [&](const NodeConfig& config) {
    if (!ids_.emplace(config.name, id_at<NodeId>(nodes_.size())).second) return;
    nodes_.emplace_back(std::move(known[config.name])).config = config;
  };
  for (const NodeConfig& node : config_.nodes) add(node);
  // One that was struck from the file while it had jobs stays, with no CPUs, until they have gone.
  for (const auto& [id, job] : books_.jobs()) {
    for (const store::Seat& seat : job.seats) add({.name = seat.node, .cpus = 0});
  }

  machine_ = schedule::Machine(nodes_.size());
  for (std::size_t i = 0; i < nodes_.size(); ++i) refresh(id_at<NodeId>(i));
  for (const auto& [id, job] : books_.jobs()) {
    if (job.state != store::JobState::kRunning) continue;
    schedule::Machine::Holding holding{
        schedule::end_of(*job.started, job.request.time_limit.value_or(schedule::kNoLimit))};
    for (const store::Seat& seat : job.seats) {
      if (!seat.is_released)
        holding.placement.push_back({*find(seat.node), seat.tasks, seat.resources});
    }
    machine_.occupy(id, std::move(holding));
  }
}

std::optional<NodeId> Nodes::find(const std::string& name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

void Nodes::refresh(NodeId id) { machine_.set_node(id, total(id), is_open(id)); }

void Nodes::drain(NodeId id, std::string reason, std::optional<store::UserId> by) {
  if (!by && record(id).drained_for) return;
  store::NodeRecord& edited = books_.edit_node(at(id).config.name);
  edited.drained_for = std::move(reason);
  edited.drained_by = by;
  refresh(id);
}

Resources Nodes::total(NodeId id) const {
  return declared_or(at(id).config, record(id).hardware.value_or(Resources{}));
}

bool Nodes::is_open(NodeId id) const {
  return at(id).is_connected && at(id).stale.empty() && at(id).held_for.empty() &&
         !record(id).drained_for;
}

bool Nodes::is_down(NodeId id) const {
  return !at(id).is_connected && at(id).absent_for >= config_.lost_after;
}

const QueueConfig* Nodes::queue(const std::string& name) const {
  const auto found = std::ranges::find(config_.queues, name, &QueueConfig::name);
  return found == config_.queues.end() ? nullptr : &*found;
}

std::shared_ptr<const schedule::NodeSet> Nodes::allowed_for(const store::JobRecord& job) const {
  const request::Job& asked = job.request;
  Strings shunned = asked.excluded_nodes;
  shunned.insert(shunned.end(), job.avoided_nodes.begin(), job.avoided_nodes.end());
  SetKey key{asked.queue, asked.features, asked.only_nodes, shunned};
  if (const auto found = sets_.find(key); found != sets_.end()) return found->second;

  if (sets_.size() >= sweep_sets_at_) {
    std::erase_if(sets_, [](const auto& entry) { return entry.second.use_count() == 1; });
    sweep_sets_at_ = 2 * sets_.size() + 64;
  }
  const auto set_of = [&](const Strings& names, bool if_empty) {
    schedule::NodeSet set(nodes_.size(), names.empty() && if_empty);
    for (const std::string& name : names) {
      if (const auto id = find(name)) set[number(*id)] = true;
    }
    return set;
  };
  const QueueConfig* in = queue(asked.queue);
  schedule::NodeSet set = in != nullptr ? set_of(in->nodes, true) : set_of({}, false);
  const schedule::NodeSet chosen = set_of(asked.only_nodes, true);
  const schedule::NodeSet refused = set_of(shunned, false);
  for (std::size_t i = 0; i < set.size(); ++i) {
    const auto is_there = [&](const auto& feature) {
      return std::ranges::any_of(split(feature, '|'), [&](std::string_view choice) {
        return has(nodes_[i].config.features, std::string(choice));
      });
    };
    set[i] = set[i] && chosen[i] && !refused[i] && std::ranges::all_of(asked.features, is_there);
  }
  return sets_[std::move(key)] = std::make_shared<schedule::NodeSet>(std::move(set));
}

schedule::Demand Nodes::demand_of(const store::JobRecord& job) const {
  const QueueConfig* in = queue(job.request.queue);
  schedule::Demand demand{
      .shape = schedule::shape_of(job.request),
      .limit = job.request.time_limit.value_or(schedule::kNoLimit),
      .priority = job.is_forced
                      ? INT64_MAX
                      : std::int64_t{in != nullptr ? in->priority : 0} - job.request.nice};
  demand.shape.allowed = allowed_for(job);
  if (!job.request.memory_per_node_mib && !job.request.memory_per_cpu_mib &&
      !job.request.exclusive) {
    demand.shape.memory_per_cpu_mib = config_.default_memory_per_cpu_mib;
  }
  return demand;
}

Result<void> Nodes::check_possible(const store::JobRecord& job) const {
  const request::Job& asked = job.request;
  const auto unknown = [](std::string_view what, const std::string& name, const Strings& known) {
    const auto meant = closest(name, known);
    return fail(
        {.cause = fmt::format("there is no {} '{}'", what, name),
         .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : "muster nodes lists them"});
  };
  const QueueConfig* in = queue(asked.queue);
  if (in == nullptr) {
    Strings names;
    for (const QueueConfig& one : config_.queues) names.push_back(one.name);
    return unknown("queue", asked.queue, names);
  }
  if (in->max_time && asked.time_limit.value_or(schedule::kNoLimit) > *in->max_time) {
    return fail({.cause = fmt::format("jobs in the queue {} may run for at most {}", in->name,
                                      format_duration(*in->max_time)),
                 .remedy = "ask for less time, or for another queue"});
  }
  for (const Strings* names : {&asked.only_nodes, &asked.excluded_nodes}) {
    for (const std::string& name : *names) {
      if (!find(name)) return unknown("node", name, {});
    }
  }
  if (!asked.features.empty()) {
    std::set<std::string> features;
    for (const Node& node : nodes_)
      features.insert(node.config.features.begin(), node.config.features.end());
    for (const std::string& feature : asked.features) {
      if (!features.contains(feature) && !contains(feature, "|"))
        return unknown("node with the feature", feature, {features.begin(), features.end()});
    }
  }

  std::vector<schedule::Room> rooms;
  rooms.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const Resources all =
        declared_or(node.config, books_.node(node.config.name).hardware.value_or(kPlenty));
    rooms.push_back({all, all});
  }
  const schedule::Shape shape = demand_of(job).shape;
  if (place(shape, rooms)) return {};
  return fail(explain_misfit(shape, rooms));
}

Error Nodes::explain_misfit(const schedule::Shape& shape,
                            std::span<const schedule::Room> rooms) const {
  std::uint64_t nodes = 0;
  std::uint64_t cpus = 0;
  Resources most;
  for (std::size_t i = 0; i < rooms.size(); ++i) {
    const Resources& all = rooms[i].total;
    if (!(*shape.allowed)[i] || all.cpus == 0) continue;
    ++nodes;
    cpus += all.cpus;
    most = {std::max(most.cpus, all.cpus), std::max(most.memory_mib, all.memory_mib),
            std::max(most.gpus, all.gpus)};
  }
  const std::uint64_t tasks_on_one =
      shape.nodes == 0 ? 1 : (shape.tasks + shape.nodes - 1) / shape.nodes;
  const std::uint64_t cpus_on_one = tasks_on_one * shape.cpus_per_task;
  const double memory_on_one =
      static_cast<double>(shape.memory_per_node_mib) +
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
  } else if (shape.gpus_per_node > most.gpus) {
    why = on_a_node(count_of(shape.gpus_per_node, "GPU"), std::to_string(most.gpus));
  }
  return {.cause = "the job could never run: " + why, .remedy = "muster nodes shows what there is"};
}

std::vector<client::NodeView> Nodes::views() const {
  std::vector<client::NodeView> views;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const auto id = id_at<NodeId>(i);
    const store::NodeRecord& saved = record(id);
    client::NodeView view{.name = saved.name,
                          .state = machine_.used(id).cpus == 0 ? "idle" : "busy",
                          .total = total(id),
                          .used = machine_.used(id),
                          .features = at(id).config.features,
                          .unenforced = saved.unenforced};
    Strings reasons;
    if (!at(id).is_connected) {
      view.state = saved.is_off ? "off" : "down";
      if (!saved.is_off) {
        reasons.push_back(saved.hardware ? "its agent has not been heard for " +
                                               format_duration(at(id).absent_for)
                                         : "its agent has never connected");
      }
    } else if (!is_open(id)) {
      view.state = saved.drained_for ? "drained" : "busy";
      if (!at(id).stale.empty()) reasons.emplace_back("ending a stale attempt");
    }
    if (saved.drained_for) reasons.push_back(*saved.drained_for);
    view.reason = join(reasons, "; ");
    views.push_back(std::move(view));
  }
  for (const QueueConfig& one : config_.queues) {
    for (const std::string& name : one.nodes) views[number(*find(name))].queues.push_back(one.name);
    if (!one.nodes.empty()) continue;
    for (client::NodeView& view : views) view.queues.push_back(one.name);
  }
  for (const auto& [job, holding] : machine_.running()) {
    for (const schedule::Share& share : holding.placement)
      views[number(share.node)].jobs.push_back(job);
  }
  return views;
}

}  // namespace muster::controller
