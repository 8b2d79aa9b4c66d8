#include <algorithm>
#include <cmath>
#include <map>

#include "base/host_list.h"
#include "os/self.h"
#include "schedule/policy.h"
#include "slurm/commands.h"
#include "slurm/json.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using protocol::NodeView;

/// Nodes that look alike in the columns that are shown.
struct Line {
  const Connection* connection = nullptr;
  const protocol::QueueView* queue = nullptr;
  std::vector<const NodeView*> nodes;

  const NodeView& node() const { return *nodes.front(); }
};
using L = const Line&;

struct StateCounts {
  std::uint64_t allocated = 0;
  std::uint64_t idle = 0;
  std::uint64_t other = 0;

  std::string text() const {
    return fmt::format("{}/{}/{}/{}", allocated, idle, other, allocated + idle + other);
  }
};

StateCounts count_nodes(L line) {
  StateCounts count;
  for (const NodeView* node : line.nodes)
    ++(node->used.cpus != 0 ? count.allocated : state_of(*node).is_open ? count.idle : count.other);
  return count;
}

StateCounts count_cpus(L line) {
  StateCounts count;
  for (const NodeView* node : line.nodes) {
    count.allocated += node->used.cpus;
    (state_of(*node).is_open ? count.idle : count.other) +=
        node->total.cpus - std::min(node->used.cpus, node->total.cpus);
  }
  return count;
}

/// With "+" if some nodes have more.
std::string least(L line, auto resource) {
  const auto [fewest, most] = std::ranges::minmax(
      line.nodes, {}, [&](const NodeView* node) { return node->total.*resource; });
  return fmt::format("{}{}", fewest->total.*resource,
                     most->total.*resource > fewest->total.*resource ? "+" : "");
}

std::string least_cpus(L line) { return least(line, &resource::Amounts::cpus); }

/// "0.10-3.95", in which a node that has not said comes last.
std::string range(L line, auto measure, std::string (*text)(const NodeView&)) {
  const auto [lowest, highest] = std::ranges::minmax(line.nodes, {}, [&](const NodeView* node) {
    return std::pair(!node->load, node->load.value_or(protocol::NodeLoad{}).*measure);
  });
  return text(*lowest) == text(*highest) ? text(*lowest) : text(*lowest) + "-" + text(*highest);
}

std::string node_list(L line) {
  Strings names;
  for (const NodeView* node : line.nodes) names.push_back(node->name);
  return fold_hosts(names);
}

std::string limit_text(std::optional<Duration> limit, std::string_view if_none) {
  return limit ? short_duration(*limit) : std::string(if_none);
}

const Fields<Line>& fields() {
  static const Fields<Line> kFields{
      {{"AVAIL", "a available"}, [](L l) { return lower_case(partition_state_of(*l.queue)); }},
      {{"ACTIVE_FEATURES", "b features_act"},
       [](L l) { return or_else(join(l.node().features, ",")); }},
      {{"CPUS", "c"}, [](L l) { return least_cpus(l); }},
      {{"TMP_DISK", "d disk"}, [](L l) { return l.node().total.tmp_mib; }},
      {{"FREE_MEM", "e freemem"},
       [](L l) { return range(l, &protocol::NodeLoad::free_memory_mib, free_memory_text); }},
      {{"AVAIL_FEATURES", "f features"}, [](L l) { return or_else(join(l.node().features, ",")); }},
      {{"GROUPS", "g"}, "all"},
      {{"OVERSUBSCRIBE", "h"}, "NO"},
      {{"TIMELIMIT", "l time"}, [](L l) { return limit_text(l.queue->max_time, "infinite"); }},
      {{"MEMORY", "m"}, [](L l) { return least(l, &resource::Amounts::memory_mib); }},
      {{"HOSTNAMES", "n nodehost"}, [](L l) { return l.node().name; }},
      {{"NODE_ADDR", "o nodeaddr"}, [](L l) { return l.node().name; }},
      {{"PRIO_TIER", "p prioritytier"}, [](L l) { return l.queue->priority + 1; }},
      {{"ROOT", "r"}, "no"},
      {{"JOB_SIZE", "s size"}, "1-infinite"},
      {{"STATE", "t statecompact"}, [](L l) { return state_of(l.node()).code; }},
      {{"USER", "u"}, "Unknown"},
      {{"VERSION", "v"}, [](L l) { return or_else(l.node().version, "N/A"); }},
      {{"WEIGHT", "w"}, "1"},
      {{"S:C:T", "z socketcorethread"},
       [](L l) {
         const auto [sockets, cores, threads] = geometry_of(l.node());
         return fmt::format("{}:{}:{}", sockets, cores, threads);
       }},
      {{"NODES(A/I)", "A nodeai"},
       [](L l) { return fmt::format("{}/{}", count_nodes(l).allocated, count_nodes(l).idle); }},
      {{"MAX_CPUS_PER_NODE", "B maxcpuspernode"}, "UNLIMITED"},
      {{"CPUS(A/I/O/T)", "C cpusstate"}, [](L l) { return count_cpus(l).text(); }},
      {{"NODES", "D"}, [](L l) { return l.nodes.size(); }},
      {{"REASON", "E"}, [](L l) { return or_else(l.node().reason, "none"); }},
      {{"NODES(A/I/O/T)", "F nodeaiot"}, [](L l) { return count_nodes(l).text(); }},
      {{"GRES", "G"}, [](L l) { return or_else(gres_text(l.node().total)); }},
      {{"TIMESTAMP", "H"}, "Unknown"},
      {{"PRIO_JOB_FACTOR", "I priorityjobfactor"}, "1"},
      {{"DEFAULTTIME", "L"}, [](L l) { return limit_text(l.queue->default_time, "n/a"); }},
      {{"PREEMPT_MODE", "M preemptmode"}, [](L l) { return preempt_mode_of(*l.queue); }},
      {{"NODELIST", "N"}, [](L l) { return node_list(l); }},
      {{"CPU_LOAD", "O cpusload"},
       [](L l) { return range(l, &protocol::NodeLoad::load, load_text); }},
      {{"PARTITION", "P"},
       [](L l) {
         return l.queue->name + (l.queue == l.connection->description.queues.data() ? "*" : "");
       }},
      {{"PARTITION", "R partitionname"}, [](L l) { return l.queue->name; }},
      {{"ALLOCNODES", "S"}, "all"},
      {{"STATE", "T statelong"}, [](L l) { return state_of(l.node()).name; }},
      {{"USER", "U userlong"}, "Unknown"},
      {{"CLUSTER", "V"}, [](L l) { return l.connection->name; }},
      {{"SOCKETS", "X"}, [](L l) { return geometry_of(l.node()).sockets; }},
      {{"CORES", "Y"}, [](L l) { return geometry_of(l.node()).cores_per_socket; }},
      {{"THREADS", "Z"}, [](L l) { return geometry_of(l.node()).threads_per_core; }},
      {{"ALLOCMEM"}, [](L l) { return l.node().used.memory_mib; }},
      {{"GRES_USED", "gresused"}, [](L l) { return or_else(gres_text(l.node().used)); }},
      {{"STATECOMPLETE"}, [](L l) { return lower_case(state_of(l.node()).flags); }},
  };
  return kFields;
}

/// The nodes of such a line agree in all but their load and what is in use.
constexpr std::string_view kFormatForJson =
    "PartitionName,StateComplete,CPUs,Memory,Disk,SocketCoreThread,Features,Gres,GresUsed,Reason";

Json line_json(L line) {
  const NodeView& node = line.node();
  const protocol::QueueView& queue = *line.queue;
  const auto both = [](std::uint64_t count) {
    return nested({{"minimum", count}, {"maximum", count}});
  };
  Strings names;
  std::uint64_t allocated_mib = 0;
  std::vector<std::int64_t> loads;
  std::vector<std::int64_t> free_mib;
  for (const NodeView* one : line.nodes) {
    names.push_back(one->name);
    allocated_mib += one->used.memory_mib;
    if (!one->load) continue;
    loads.push_back(std::llround(one->load->load * 100));
    free_mib.push_back(static_cast<std::int64_t>(one->load->free_memory_mib));
  }
  std::ranges::sort(loads);
  std::ranges::sort(free_mib);
  const bool is_measured = !loads.empty();
  Strings states;
  for (const std::string_view flag : split(state_of(node).flags, '+')) states.emplace_back(flag);
  const StateCounts nodes = count_nodes(line);
  const StateCounts cpus = count_cpus(line);
  return nested({
      {"cluster", line.connection->name},
      {"partition/name", queue.name},
      {"partition/partition/state", list_of_one(partition_state_of(queue))},
      {"partition/maximums/time", minutes_or_infinite(queue.max_time)},
      {"partition/defaults/time",
       queue.default_time ? minutes_or_infinite(queue.default_time) : optional_number({})},
      {"partition/priority/tier", queue.priority + 1},
      {"node/state", states},
      {"reason/description", node.reason},
      {"nodes/nodes", names},
      {"nodes/hostnames", names},
      {"nodes/allocated", nodes.allocated},
      {"nodes/idle", nodes.idle},
      {"nodes/other", nodes.other},
      {"nodes/total", names.size()},
      {"cpus/allocated", cpus.allocated},
      {"cpus/idle", cpus.idle},
      {"cpus/other", cpus.other},
      {"cpus/total", cpus.allocated + cpus.idle + cpus.other},
      {"cpus/minimum", node.total.cpus},
      {"cpus/maximum", node.total.cpus},
      {"cpus/load/minimum", is_measured ? loads.front() : 0},
      {"cpus/load/maximum", is_measured ? loads.back() : 0},
      {"sockets", both(geometry_of(node).sockets)},
      {"cores", both(geometry_of(node).cores_per_socket)},
      {"threads", both(geometry_of(node).threads_per_core)},
      {"disk", both(node.total.tmp_mib)},
      {"memory/minimum", node.total.memory_mib},
      {"memory/maximum", node.total.memory_mib},
      {"memory/allocated", allocated_mib},
      {"memory/free/minimum",
       is_measured ? optional_number(free_mib.front()) : optional_number({})},
      {"memory/free/maximum", is_measured ? optional_number(free_mib.back()) : optional_number({})},
      {"features/total", join(node.features, ",")},
      {"features/active", join(node.features, ",")},
      {"gres/total", gres_text(node.total)},
      {"gres/used", gres_text(node.used)},
  });
}

bool is_in_state(const NodeView& node, std::string_view wanted) {
  const NodeState state = state_of(node);
  return wanted == "all" || state.name.starts_with(wanted) || state.code == wanted ||
         (wanted.starts_with("alloc") && node.used.cpus != 0) ||
         (wanted == "no_respond" && node.state == "down") ||
         (wanted == "idle" && state.name == "drained");
}

Result<Strings> parse_states(std::string_view list) {
  const auto known = words(
      "all alloc allocated cloud comp completing down drain drained draining drng fail future futr "
      "idle maint mix mixed no_respond npc perfctrs planned power_down powered_down powering_down "
      "powering_up reboot_issued reboot_requested resv reserved unk unknown");
  Strings states;
  for (const std::string_view word : split(list, ',')) {
    states.push_back(lower_case(word));
    if (std::ranges::count(known, states.back()) == 0)
      return fail({.cause = fmt::format("Bad state string: {}", word)});
  }
  return states;
}

Result<void> list_reservations(Connection& connection) {
  const Instant now = os::now();
  const auto list = connection.cluster.call(protocol::ListBookings{now});
  if (!list) return fail(list.error());
  const auto print = [](const auto&... cells) {
    fmt::print("{:<9}  {:>8}  {:>19}  {:>19}  {:>11}  {}\n", cells...);
  };
  if (list->bookings.empty()) {
    fmt::print("No reservations in the system\n");
  } else {
    print("RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST");
  }
  for (const model::Booking& one : list->bookings) {
    print(printable(one.name), now >= one.from ? "ACTIVE" : "INACTIVE", moment_text(one.from, ""),
          moment_text(one.until, ""), long_duration(one.until - one.from), fold_hosts(one.nodes));
  }
  return {};
}

class Sinfo {
 public:
  Result<void> run(const command::Shim& shim, const Strings& arguments) {
    using dialect::collect, dialect::set_flag;
    dialect::Flags flags{{"N Node", set_flag(is_by_node_)},
                         {"s summarize", set_flag(is_summary_)},
                         {"R list-reasons", set_flag(lists_reasons_)},
                         {"e exact", set_flag(is_exact_)},
                         {"d dead", set_flag(only_dead_)},
                         {"r responding", set_flag(only_responding_)},
                         {"p partition partitions=", collect(partitions_)},
                         {"n nodes=", dialect::store(names_, expand_hosts)},
                         {"t states=", dialect::store(states_, parse_states)},
                         {"M clusters cluster=", collect(clusters_)},
                         {"T reservation", set_flag(lists_reservations_)}};
    add_json_flags(flags, is_json_);
    listing_.add_flags(flags);
    if (auto read = shim.read_only_flags(flags, arguments); !read) return read;
    if (is_json_ && lists_reservations_)
      return fail(
          {.cause = "--json does not list reservations", .remedy = "use muster book --json"});
    if (is_json_) {
      listing_.format = kFormatForJson;
      listing_.is_long_format = is_exact_ = true;
    }
    if (partitions_.empty())
      static_cast<void>(collect(partitions_)(value_of(os::own_environment(), "SINFO_PARTITION")));
    auto connection = Connection::open(shim, clusters_, /*must_exist=*/true);
    if (!connection) return fail(connection.error());
    return listing_.repeat(
        [&] { return lists_reservations_ ? list_reservations(*connection) : list(*connection); });
  }

 private:
  std::string_view usual_format() const {
    const bool is_long = listing_.is_detailed;
    if (is_summary_) return "%#9P %.5a %.10l %.16F %N";
    if (is_by_node_) {
      return is_long ? "%#9N %.6D %#.9P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
                     : "%#9N %.6D %#.9P %6t";
    }
    if (lists_reasons_) return is_long ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N";
    return is_long ? "%#9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
                   : "%#9P %.5a %.10l %.6D %.6t %N";
  }

  bool is_chosen(const NodeView& node, const std::string& queue) const {
    using schedule::is_listed;
    const auto is_in = [&](const std::string& state) { return is_in_state(node, state); };
    return std::ranges::count(node.queues, queue) != 0 && is_listed(queue, partitions_) &&
           is_listed(node.name, names_) &&
           (states_.empty() || std::ranges::any_of(states_, is_in)) &&
           !(node.state == "down" ? only_responding_ : only_dead_) &&
           !(lists_reasons_ && state_of(node).is_open);
  }

  /// The columns in which the nodes of one line must agree.
  std::vector<Column> telling_columns(std::vector<Column> columns) const {
    const std::string_view summed = is_exact_ ? "ACDFN" : "ACDFNOcemzX";
    std::erase_if(columns, [&](const Column& column) {
      const std::string_view letter = cut(fields().headings()[column.field].names, ' ').first;
      return letter.size() == 1 && contains(summed, letter);
    });
    return columns;
  }

  std::vector<Line> gather(const Connection& connection, const std::vector<NodeView>& nodes,
                           const Layout& layout) const {
    std::vector<Line> singles;
    for (const protocol::QueueView& queue : connection.description.queues) {
      for (const NodeView& node : nodes) {
        if (is_chosen(node, queue.name)) singles.push_back({&connection, &queue, {&node}});
      }
    }
    if (is_by_node_) return singles;
    std::ranges::stable_sort(
        singles, {}, [](L line) { return std::pair(line.queue, state_of(line.node()).rank); });
    const auto keys = fields().texts(singles, telling_columns(layout.columns));
    std::vector<Line> lines;
    std::map<Strings, std::size_t> places;
    std::set<std::pair<std::size_t, const NodeView*>> placed;
    for (std::size_t i = 0; i < singles.size(); ++i) {
      const auto [place, is_new] = places.try_emplace(keys[i], lines.size());
      if (is_new) lines.push_back({&connection, singles[i].queue});
      const NodeView* node = &singles[i].node();
      if (placed.insert({place->second, node}).second) lines[place->second].nodes.push_back(node);
    }
    return lines;
  }

  Result<void> list(Connection& connection) const {
    const auto layout = listing_.layout(usual_format(), fields().headings());
    if (!layout) return fail(layout.error());
    const auto listed = connection.cluster.call(protocol::ListNodes{});
    if (!listed) return fail(listed.error());
    std::vector<Line> lines = gather(connection, listed->nodes, *layout);
    // "#P" is the order that they are in already.
    const std::string order = or_else(listing_.sort, is_by_node_ ? "N" : "");
    if (auto sorted = fields().sort(lines, order.substr(0, order.find('#'))); !sorted)
      return sorted;
    if (is_json_) {
      JsonListing json;
      for (const Line& line : lines) json.add(line_json(line));
      json.print("sinfo", connection);
      return {};
    }
    if (!clusters_.empty() && listing_.has_header) fmt::print("CLUSTER: {}\n", connection.name);
    listing_.print(*layout, fields().headings(), fields().texts(lines, layout->columns));
    return {};
  }

  Listing listing_{"SINFO_"};
  Strings partitions_;
  Strings names_;
  Strings states_;
  Strings clusters_;
  bool is_by_node_ = false;
  bool is_summary_ = false;
  bool is_exact_ = false;
  bool is_json_ = false;
  bool lists_reasons_ = false;
  bool lists_reservations_ = false;
  bool only_dead_ = false;
  bool only_responding_ = false;
};

}  // namespace

int sinfo(const Strings& arguments) {
  const command::Shim shim("sinfo", "[OPTIONS]");
  const auto done = Sinfo().run(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm
