#include "web/metrics.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::web {
namespace {

using protocol::NodeView;

class Exposition {
 public:
  void family(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    name_ = fmt::format("muster_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  void sample(auto value, Labels labels = {}) {
    Strings pairs;
    for (const auto& [name, text] : labels)
      pairs.push_back(fmt::format("{}=\"{}\"", name, escaped(text)));
    text_ += pairs.empty() ? fmt::format("{} {}\n", name_, value)
                           : fmt::format("{}{{{}}} {}\n", name_, join(pairs, ","), value);
  }

  const std::string& text() const { return text_; }

 private:
  static std::string escaped(std::string_view label) {
    std::string text;
    for (const char c : printable(label)) {
      if (c == '\\' || c == '"') text += '\\';
      text += c;
    }
    return text;
  }

  std::string name_;
  std::string text_;
};

void expose_answer(Exposition& out, bool has_answered) {
  out.family("controller_up", "Whether the controller answered.");
  out.sample(has_answered ? 1 : 0);
}

void expose_nodes(Exposition& out, const std::vector<NodeView>& nodes) {
  out.family("nodes", "Nodes in each state.");
  for (const char* state : {"idle", "busy", "drained", "down", "off", "booting"})
    out.sample(std::ranges::count(nodes, state, &NodeView::state), {{"state", state}});
  out.family("node_state", "1 for the state that a node is in.");
  for (const NodeView& node : nodes) out.sample(1, {{"node", node.name}, {"state", node.state}});

  const auto each = [&](std::string_view name, std::string_view help, auto read) {
    out.family(name, help);
    for (const NodeView& node : nodes) out.sample(read(node), {{"node", node.name}});
  };
  each("node_cpus", "CPUs of a node.", [](auto& node) { return node.total.cpus; });
  each("node_cpus_used", "CPUs given to jobs.", [](auto& node) { return node.used.cpus; });
  each("node_gpus", "GPUs of a node.", [](auto& node) { return node.total.gpus; });
  each("node_gpus_used", "GPUs given to jobs.", [](auto& node) { return node.used.gpus; });
  each("node_memory_bytes", "Memory that a node offers.",
       [](auto& node) { return node.total.memory_mib * kMiB; });
  each("node_memory_used_bytes", "Memory given to jobs.",
       [](auto& node) { return node.used.memory_mib * kMiB; });

  out.family("node_load", "A node's load average over a minute.");
  for (const NodeView& node : nodes) {
    if (node.load) out.sample(node.load->load, {{"node", node.name}});
  }
  out.family("node_memory_free_bytes", "Memory that a node's kernel could give out.");
  for (const NodeView& node : nodes) {
    if (node.load) out.sample(node.load->free_memory_mib * kMiB, {{"node", node.name}});
  }
  out.family("node_temperature_celsius", "A node's hottest sensor.");
  for (const NodeView& node : nodes) {
    if (node.millidegrees)
      out.sample(static_cast<double>(*node.millidegrees) / 1000, {{"node", node.name}});
  }
  out.family("node_checks", "A node's health checks in each status.");
  for (const NodeView& node : nodes) {
    for (const char* status : {"ok", "pending", "unknown", "warning", "failing"}) {
      out.sample(std::ranges::count(node.checks, status, &protocol::CheckView::status),
                 {{"node", node.name}, {"status", status}});
    }
  }
}

void expose_jobs(Exposition& out, const protocol::JobSurvey& jobs, Instant now) {
  out.family("jobs", "Jobs that are not over.");
  for (const auto& queue : jobs.queues) {
    out.sample(queue.pending, {{"queue", queue.name}, {"state", "pending"}});
    out.sample(queue.running, {{"queue", queue.name}, {"state", "running"}});
    out.sample(queue.suspended, {{"queue", queue.name}, {"state", "suspended"}});
  }
  out.family("longest_wait_seconds", "Time since the oldest pending job was submitted.");
  for (const auto& queue : jobs.queues)
    out.sample((now - queue.oldest.value_or(now)) / 1s, {{"queue", queue.name}});
  out.family("job_ids_total", "Ids given out: one for each job, and one for each array.",
             "counter");
  out.sample(number(jobs.last_id));
}

}  // namespace

std::string metrics_of(const protocol::NodeList& nodes, const protocol::JobSurvey& jobs,
                       Instant now) {
  Exposition out;
  expose_answer(out, true);
  expose_nodes(out, nodes.nodes);
  expose_jobs(out, jobs, now);
  return out.text();
}

std::string metrics_of_silence() {
  Exposition out;
  expose_answer(out, false);
  return out.text();
}

}  // namespace muster::web
