#include <fmt/core.h>

#include <algorithm>

#include "command/options.h"
#include "pbs/commands.h"
#include "pbs/listed_jobs.h"
#include "pbs/records.h"

namespace muster::pbs {
namespace {

constexpr int kUnknownNode = 216;

std::string node_state(const protocol::NodeView& node) {
  if (node.state == "drained") return "offline";
  if (node.state != "idle" && node.state != "busy") return "down";
  return node.used.cpus >= node.total.cpus ? "job-exclusive" : "free";
}

bool is_in_state(const protocol::NodeView& node, std::string_view wanted) {
  const std::string state = node_state(node);
  const bool is_up = state == "free" || state == "job-exclusive";
  if (wanted.empty()) return !is_up;
  return wanted == "all" || wanted == state || (wanted == "up" && is_up) ||
         (wanted == "active" && node.used.cpus > 0) ||
         (wanted == "busy" && state == "job-exclusive");
}

Record record_of(const Server& server, const protocol::NodeView& node) {
  Record record{node.name};
  record.add("state", node_state(node));
  record.add("np", static_cast<std::int64_t>(node.total.cpus));
  record.add("properties", join(node.features, ","));
  record.add("ntype", "cluster");
  Strings jobs;
  for (const JobId id : node.jobs)
    jobs.push_back(fmt::format("{}/{}", jobs.size(), server.id_of({id})));
  record.add("jobs", join(jobs, ","));
  const protocol::NodeLoad load = node.load.value_or(protocol::NodeLoad{});
  record.add("status",
             fmt::format("state={},ncpus={},physmem={}kb,availmem={}kb,loadave={:.2f},opsys=linux",
                         node_state(node), node.total.cpus, node.total.memory_mib * kKiB,
                         load.free_memory_mib * kKiB, load.load));
  record.add("note", node.reason);
  if (node.total.gpus != 0) record.add("gpus", static_cast<std::int64_t>(node.total.gpus));
  return record;
}

}  // namespace

int pbsnodes(const Strings& arguments) {
  using Mark = protocol::MarkNodes::Mark;
  using dialect::then, dialect::set_flag;
  const command::Shim shim("pbsnodes", "[OPTIONS] [NODE | :PROPERTY]...");
  std::optional<Mark> mark;
  std::string note;
  std::string format;
  bool lists = false;
  bool shows_notes = false;
  bool is_xml = false;
  auto operands = shim.read({{"a q v"},
                             {"s="},
                             {"l", set_flag(lists)},
                             {"n", set_flag(shows_notes)},
                             {"x", set_flag(is_xml)},
                             {"F=", dialect::store(format)},
                             {"o", then([&](auto) { mark = Mark::kDrained; })},
                             {"c r", then([&](auto) { mark = Mark::kResumed; })},
                             {"N C=", dialect::store(note)}},
                            arguments);
  if (!operands) return shim.fail(operands.error(), command::kBadUsage);
  if (!note.empty() && !mark)
    return shim.fail({.cause = "only an offline node has a note", .remedy = "add -o"},
                     command::kBadUsage);
  auto server = Server::open(shim, /*starts_cluster=*/true);
  if (!server) return shim.fail(server.error());
  if (mark) {
    const auto done = server->cluster.call(
        protocol::MarkNodes{*mark, *operands, note.empty() ? "pbsnodes -o" : note});
    return done ? 0 : shim.fail(done.error());
  }
  const auto all = server->cluster.call(protocol::ListNodes{});
  if (!all) return shim.fail(all.error());

  const auto is_named = [](const protocol::NodeView& node, const std::string& operand) {
    return operand == node.name ||
           (operand.starts_with(':') && std::ranges::count(node.features, operand.substr(1)) != 0);
  };
  std::string wanted;
  for (const std::string& operand : Strings(*operands)) {
    if (std::ranges::any_of(all->nodes, [&](const auto& node) { return is_named(node, operand); }))
      continue;
    if (!lists || !wanted.empty())
      return shim.fail({.cause = "Unknown node " + operand}, kUnknownNode);
    std::erase(*operands, wanted = operand);
  }
  std::vector<Record> records;
  for (const protocol::NodeView& node : all->nodes) {
    if (!operands->empty() &&
        std::ranges::none_of(*operands, [&](const auto& name) { return is_named(node, name); }))
      continue;
    if (!lists) {
      records.push_back(record_of(*server, node));
    } else if (is_in_state(node, wanted)) {
      fmt::print("{:<20} {}{}\n", node.name, node_state(node),
                 shows_notes ? " " + printable(node.reason) : "");
    }
  }
  if (is_xml || !format.empty()) {
    fmt::print("{}",
               is_xml ? as_xml(records, "Node", "name") : as_json(records, "nodes", server->name));
    return 0;
  }
  for (const Record& record : records) fmt::print("{}", as_text(record, "", 5, /*wraps=*/false));
  return 0;
}

}  // namespace muster::pbs
