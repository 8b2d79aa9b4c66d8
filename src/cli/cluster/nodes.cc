#include <fmt/core.h>

#include <map>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/table.h"
#include "client/json.h"
#include "command/session.h"

namespace muster::cli {
namespace {

using protocol::MarkNodes;
using protocol::NodeView;

void print_json(const std::vector<NodeView>& nodes) {
  JsonList list;
  for (const NodeView& node : nodes) list.add(client::to_json(node));
}

void print_table(const std::vector<NodeView>& nodes) {
  Table table({"NAME", "STATE", "CPUS", "LOAD", "MEMORY-GIB", "FREE-GIB", "GPUS", "QUEUES",
               "FEATURES", "VERSION", "REASON"});
  const auto gib = [](std::uint64_t mib) { return static_cast<double>(mib) / 1024; };
  for (const NodeView& node : nodes) {
    table.add({node.name, node.state, fmt::format("{}/{}", node.used.cpus, node.total.cpus),
               node.load ? fmt::format("{:.1f}", node.load->load) : "",
               fmt::format("{:.1f}/{:.1f}", gib(node.used.memory_mib), gib(node.total.memory_mib)),
               node.load ? fmt::format("{:.1f}", gib(node.load->free_memory_mib)) : "",
               node.total.gpus == 0 ? "" : fmt::format("{}/{}", node.used.gpus, node.total.gpus),
               join(node.queues, ","), join(node.features, ","), node.version, node.reason});
  }
}

/// GPU types, and the site's own resources.
void print_named_resources(const std::vector<NodeView>& nodes) {
  std::map<std::string, Strings> names_by_resources;
  for (const NodeView& node : nodes) {
    if (!node.total.named.empty())
      names_by_resources[resource::format_amounts(node.total.named)].push_back(node.name);
  }
  for (const auto& [resources, names] : names_by_resources)
    fmt::print("On {}: {}\n", fold_hosts(names), printable(resources));
}

void print_gaps(const std::vector<NodeView>& nodes) {
  std::map<std::string, Strings> names_by_gap;
  for (const NodeView& node : nodes) names_by_gap[node.unenforced].push_back(node.name);
  names_by_gap.erase("");
  for (const auto& [gap, names] : names_by_gap) {
    fmt::print("\nNot enforced on {}: {}\n", fold_hosts(names), printable(gap));
  }
}

/// What is left to do after an upgrade or a change to muster.toml, on login hosts too.
void print_laggards(const protocol::NodeList& list) {
  std::map<std::string, Strings> names_by_version;
  Strings stale;
  for (const auto* hosts : {&list.nodes, &list.login_hosts}) {
    for (const NodeView& host : *hosts) {
      if (!host.version.empty() && host.version != list.version)
        names_by_version[host.version].push_back(host.name);
      if (host.has_stale_config) stale.push_back(host.name);
    }
  }
  for (const auto& [version, names] : names_by_version) {
    fmt::print("\nMuster is {} on {}, and {} on the controller.\n", printable(version),
               fold_hosts(names), printable(list.version));
  }
  if (!stale.empty()) {
    fmt::print(
        "\nThe muster.toml on {} differs from the one in effect, which is the controller's.\n",
        fold_hosts(stale));
  }
}

template <class Call>
int act_on_nodes(const Result<Strings>& operands, Call call) {
  const auto names =
      operands.and_then([](const Strings& lists) { return expand_hosts(join(lists, ",")); });
  if (!names) return command::complain(names.error());
  if (names->empty())
    return command::complain({.cause = "no node was named", .remedy = "muster nodes lists them"});
  call.nodes = *names;
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  const auto done = cluster->call(call);
  if (!done) return command::give_up(*cluster, done.error());
  if (done->count == 0) command::say("there was nothing left to do");
  return 0;
}

int mark(const Result<Strings>& operands, MarkNodes call) {
  if (operands && !operands->empty() && call.mark == MarkNodes::Mark::kDrained &&
      call.reason.empty())
    return command::complain({.cause = "a drain needs a reason", .remedy = "add --reason TEXT"});
  return act_on_nodes(operands, std::move(call));
}

}  // namespace

int nodes(const Strings& arguments) {
  bool as_json = false;
  const auto parsed = command::parse_only_options(
      {.command = "muster nodes",
       .usage = "[--json]",
       .about = "Lists the nodes, with what jobs have been given of each and what it has in "
                "all,\nits real load and free memory, and its version of Muster.",
       .options = {{"json", 0, "", "print JSON", command::set_flag(as_json)}},
       .examples = "muster nodes\nmuster nodes --json"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  const auto list = cluster->call(protocol::ListNodes{});
  if (!list) return command::give_up(*cluster, list.error());
  if (as_json) {
    print_json(list->nodes);
    return 0;
  }
  print_table(list->nodes);
  print_named_resources(list->nodes);
  print_gaps(list->nodes);
  print_laggards(*list);
  return 0;
}

int drain(const Strings& arguments) {
  std::string reason;
  bool is_off = false;
  const auto operands = command::parse_options(
      {.command = "muster drain",
       .usage = "NODES... --reason TEXT | --off",
       .about = "Starts no more jobs on these nodes until muster resume. Running jobs go on.",
       .options = {{"reason", 'r', "TEXT", "why, for everyone to see", command::set_text(reason)},
                   {"off", 0, "",
                    "confirm that they are powered off, so that their jobs\nare requeued at once",
                    command::set_flag(is_off)}},
       .examples = "muster drain 'n[3-4]' --reason 'new DIMMs on Friday'"},
      arguments);
  return mark(operands, {.mark = is_off ? MarkNodes::Mark::kPoweredOff : MarkNodes::Mark::kDrained,
                         .reason = reason});
}

int reboot(const Strings& arguments) {
  protocol::RebootNodes call{.drains = true};
  bool cancels = false;
  const auto operands = command::parse_options(
      {.command = "muster reboot",
       .usage = "NODES... [OPTIONS]",
       .about = "Drains these nodes, and reboots them as they become idle, a few at a time. Each\n"
                "returns to service once its checks pass. For administrators.",
       .options = {{"reason", 'r', "TEXT", "why, for everyone to see",
                    command::set_text(call.reason)},
                   {"resume", 0, "", "afterwards, also undo an earlier muster drain",
                    command::set_flag(call.resumes)},
                   {"cancel", 0, "", "take the order back", command::set_flag(cancels)}},
       .examples = "muster reboot 'n[1-64]' --reason 'new kernel'\nmuster reboot --cancel n7"},
      arguments);
  return cancels ? act_on_nodes(operands, protocol::CancelReboots{}) : act_on_nodes(operands, call);
}

int resume(const Strings& arguments) {
  bool are_jobs = false;
  const auto operands = command::parse_options(
      {.command = "muster resume",
       .usage = "NODES... | --jobs JOB...",
       .about = "Returns drained nodes to service, or lets suspended jobs go on.",
       .options = {{"jobs", 'j', "", "the operands are jobs", command::set_flag(are_jobs)}},
       .examples = "muster resume 'n[3-4]'\nmuster resume --jobs 27"},
      arguments);
  if (operands && are_jobs) return resume_jobs(*operands);
  return mark(operands, {.mark = MarkNodes::Mark::kResumed});
}

}  // namespace muster::cli
