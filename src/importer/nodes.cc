// NodeName and DownNodes lines, and topology.conf.
#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "importer/site.h"

namespace muster::importer {
namespace {

constexpr std::uint64_t kMostCpus = 65'535;

/// The CPUs that Slurm gives to jobs, by its rules for what a line leaves out. Nothing if Slurm
/// went by what it found on the node.
std::optional<std::uint64_t> cpus_of(const Record& node, Site& site) {
  Audit& audit = site.audit;
  const auto part = [&](std::string_view keys) {
    auto count = audit.count(node.take(keys));
    if (count > kMostCpus) audit.refuse(*node.find(keys), "the number is too high");
    if (count) count = std::clamp<std::uint64_t>(*count, 1, kMostCpus);
    return count;
  };
  const auto stated = part("CPUs Procs");
  const std::uint64_t boards = part("Boards").value_or(1);
  const std::uint64_t cores = part("CoresPerSocket").value_or(1);
  const std::uint64_t threads = part("ThreadsPerCore").value_or(1);
  const auto on_board = part("SocketsPerBoard");
  std::uint64_t sockets = part("Sockets").value_or(0);
  if (on_board) sockets = boards * *on_board;
  if (sockets == 0)
    sockets = stated && *stated % (cores * threads) == 0 ? *stated / (cores * threads) : boards;

  std::uint64_t cpus = stated.value_or(sockets * cores * threads);
  if (cpus != sockets && cpus != sockets * cores && cpus != sockets * cores * threads) {
    cpus = sockets * cores * threads;
    audit.note(Fate::kChanged, *node.find("CPUs Procs"),
               "It does not match the sockets, cores and threads, so their product was taken, as "
               "Slurm does.");
  }
  if (cpus > kMostCpus)
    audit.refuse(node.head(), fmt::format("a node has over {} CPUs", kMostCpus));
  if (cpus == 1 && !stated) {
    if (site.conf.cluster.mentions("FastSchedule", "0")) return std::nullopt;
    audit.note(Fate::kChanged, node.head(),
               "It has one CPU, as in Slurm. Take cpus out of [[nodes]] to use all that it has.");
  }

  Setting* kept = node.take("CoreSpecCount CPUSpecList");
  if (kept == nullptr || kept->value.empty() || kept->value == "0") return cpus;
  const std::uint64_t count =
      lower_case(kept->key) == "cpuspeclist"
          ? expand_numbers(kept->value).size()
          : audit.count(kept).value_or(0) * std::max<std::uint64_t>(cpus / (sockets * cores), 1);
  audit.note(Fate::kChanged, *kept,
             "The node offers so many fewer CPUs, but Muster chooses which are left over.");
  return cpus - std::min(count, cpus - 1);
}

/// Slurm's default of 1 MB stands for a memory that is not counted, so the agent finds the real
/// one.
std::optional<std::uint64_t> memory_of(const Record& node, Audit& audit) {
  const std::uint64_t all = audit.count(node.take("RealMemory")).value_or(1);
  const std::uint64_t kept = audit.count(node.take("MemSpecLimit")).value_or(0);
  if (all <= 1) return std::nullopt;
  return kept < all ? all - kept : all;
}

/// "a100:2,v100:2", or a bare number.
std::string toml_gpus(const Strings& types) {
  if (std::ranges::all_of(types, &std::string::empty)) return std::to_string(types.size());
  Strings runs;
  for (auto first = types.begin(); first != types.end();) {
    const auto end =
        std::find_if(first, types.end(), [&](const auto& type) { return type != *first; });
    runs.push_back(fmt::format("{}{}{}", *first, first->empty() ? "" : ":", end - first));
    first = end;
  }
  return toml_string(join(runs, ","));
}

/// Says whether the nodes are there at all.
bool read_state(const Record& line, const Strings& names, std::string_view usual, Site& site) {
  Setting* setting = line.take("State");
  const std::string state = setting != nullptr ? lower_case(setting->value) : std::string(usual);
  if (state == "future") {
    line.dismiss();
    site.audit.note(Fate::kChanged, *setting,
                    "These nodes are not in service. Add or resume them when they are.");
    return false;
  }
  if (state == "cloud") {
    site.audit.note(Fate::kChanged, *setting,
                    "These nodes are down until their agents start. [power] command can start "
                    "them: see bookings.md.");
  } else if (state == "down" || state.starts_with("drain") || state.starts_with("fail")) {
    const std::string reason = line.text("Reason");
    for (const std::string& name : names)
      site.marks.drained[name] = reason.empty() ? state + " in slurm.conf" : reason;
  }
  return true;
}

using GresLines = std::map<std::string, std::vector<const Record*>>;

/// The lines for all nodes are under the empty name.
GresLines gres_lines_by_node(Site& site) {
  GresLines lines;
  for (const Record& line : site.gres_lines) {
    const Setting* names = line.find("NodeName");
    for (const std::string& name : names != nullptr ? site.audit.hosts(*names) : Strings{""})
      lines[name].push_back(&line);
  }
  return lines;
}

void note_host_names(const Record& node, const Strings& names, Audit& audit) {
  Setting* hosts = node.take("NodeHostname");
  const bool differ = hosts != nullptr && audit.hosts(*hosts) != names;
  if (differ || names == Strings{"localhost"}) {
    audit.note(Fate::kChanged, differ ? *hosts : node.head(),
               "An agent goes by its host's name. Start these with musterd agent --name NODE, or "
               "rename the nodes.");
  }
}

/// A [[nodes]] table.
struct NodeKind {
  std::string place;
  Strings names;
  TomlText hardware;
};

/// Nodes that are like the ones before them join their table.
void add_kind(const Record& node, const Strings& names, const Gres& gres,
              std::vector<NodeKind>& kinds, Site& site) {
  TomlText toml;
  if (const auto cpus = cpus_of(node, site)) toml.set("cpus", std::to_string(*cpus));
  if (const auto memory = memory_of(node, site.audit)) toml.set("memory", toml_memory(*memory));
  if (const auto tmp = site.audit.count(node.take("TmpDisk")); tmp > 0U)
    toml.set("tmp", toml_memory(*tmp));
  toml.set("gpus", toml_gpus(gres.gpu_types));
  for (const auto& [name, count] : gres.named) {
    if (count == 0) continue;
    toml.set("resources." + toml_key(name), std::to_string(count));
    site.resources.insert(name);
  }
  const Strings features = node.list("Feature Features");
  if (!features.empty()) toml.set("features", toml_list(features));
  for (const std::string& name : names) {
    if (!site.features.emplace(name, features).second)
      return site.audit.refuse(node.head(), name + " is listed twice");
  }
  if (kinds.empty() || kinds.back().hardware.text() != toml.text())
    kinds.push_back({node.head().place, {}, toml});
  kinds.back().names.insert(kinds.back().names.end(), names.begin(), names.end());
}

}  // namespace

void write_nodes(Site& site) {
  GresLines gres_lines = gres_lines_by_node(site);
  std::vector<NodeKind> kinds;
  for (const Record& node : site.conf.nodes) {
    const Strings names = site.audit.hosts(node.head());
    if (names.empty()) return site.audit.refuse(node.head(), "the nodes have no names");
    if (site.features.size() + site.future_nodes.size() + names.size() > kMaxHosts)
      return site.audit.refuse(node.head(),
                               fmt::format("the cluster has over {} nodes", kMaxHosts));
    if (!read_state(node, names, "unknown", site)) {
      site.future_nodes.insert(names.begin(), names.end());
      continue;
    }
    note_host_names(node, names, site.audit);
    // gres.conf can give the nodes of one line different GPUs.
    std::map<std::vector<const Record*>, Strings> by_lines;
    for (const std::string& name : names) {
      std::vector<const Record*> lines = gres_lines[""];
      lines.insert(lines.end(), gres_lines[name].begin(), gres_lines[name].end());
      by_lines[lines].push_back(name);
    }
    std::map<Gres, Strings> by_gres;
    for (const auto& [lines, alike] : by_lines) {
      Strings& kind = by_gres[gres_of(node, lines, site)];
      kind.insert(kind.end(), alike.begin(), alike.end());
    }
    for (const auto& [gres, alike] : by_gres) add_kind(node, alike, gres, kinds, site);
  }
  for (const NodeKind& kind : kinds) {
    site.toml.table("[[nodes]]", kind.place);
    site.toml.set("names", toml_hosts(kind.names));
    site.toml.append(kind.hardware);
  }
  for (const Record& line : site.gres_lines) {
    Setting* name = line.find("Name");
    if (name != nullptr && !name->is_settled) {
      line.dismiss();
      site.audit.note(Fate::kUnneeded, *name, "No node's Gres= in slurm.conf offers it.");
    }
    line.take("NodeName");
  }
  for (const Record& line : site.conf.down_nodes) {
    const Strings names = site.audit.hosts(*line.take("DownNodes"));
    if (read_state(line, names, "down", site)) continue;
    for (const std::string& name : names) site.marks.drained[name] = "future in slurm.conf";
  }
  std::erase_if(site.marks.drained,
                [&](const auto& mark) { return !site.features.contains(mark.first); });
}

void write_switches(Site& site) {
  std::set<std::string> placed;
  for (const Record& line : site.switch_lines) {
    const std::string name = line.text("SwitchName BlockName");
    Setting* nodes = line.take("Nodes");
    if (nodes == nullptr) continue;
    Strings names = site.audit.hosts(*nodes);
    const auto is_left_out = [&](const std::string& one) {
      return !site.features.contains(one) || !placed.insert(one).second;
    };
    if (std::erase_if(names, is_left_out) != 0)
      site.audit.note(
          Fate::kChanged, *nodes,
          "Hosts that are not nodes, or are under an earlier switch, were left out of this one.");
    if (names.empty()) continue;
    site.toml.table("[[switch]]", nodes->place);
    if (is_plain_name(name)) site.toml.set("name", toml_string(name));
    site.toml.set("nodes", toml_hosts(names));
  }
}

}  // namespace muster::importer
