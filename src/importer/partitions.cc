// PartitionName and NodeSet lines.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "importer/limits.h"

namespace muster::importer {
namespace {

using NodeNames = std::set<std::string>;

struct Partition {
  const Record* record = nullptr;
  NodeNames nodes;
  std::uint64_t tier = 1;
  bool is_preemptible = false;
};

struct SharedQos {
  Limits limits;
  Strings queues;
};

/// Takes a list that restricts something. Null if it is absent, or says ALL.
Setting* restriction(const Record& record, std::string_view key) {
  Setting* setting = record.take(key);
  const std::string value = setting != nullptr ? lower_case(setting->value) : "";
  return value.empty() || value == "all" ? nullptr : setting;
}

class QueueWriter {
 public:
  explicit QueueWriter(Site& site)
      : site_(site), audit_(site.audit), toml_(site.toml), cluster_(site.conf.cluster) {}

  void write() {
    read_node_sets();
    for (const Record& record : site_.conf.partitions) read_partition(record);
    choose_default();
    note_absent_select_type();
    cluster_.take("SelectType DefMemPerNode DisableRootJobs");
    for (const Partition& partition : partitions_) write_queue(partition);
    for (const auto& [name, qos] : shared_qualities_)
      write_shared_limits(qos.limits, qos.queues, "The partitions that share the QOS " + name,
                          toml_);
    if (!partitions_.empty()) return;
    site_.queues = {"main"};
    toml_.table("[[queue]]", "Slurm had no partition in which a job could run.");
    toml_.set("name", R"("main")");
    toml_.set("users", R"(["root"])");
    audit_.note(
        Fate::kClosed, site_.conf.nodes.front().head(),
        "No partition has nodes, so there is one queue, for root. Take out its users to open it.");
  }

 private:
  NodeNames nodes_in(const Setting& setting) {
    NodeNames nodes;
    for (const std::string& name : audit_.hosts(setting)) {
      if (lower_case(name) == "all") {
        for (const auto& [node, features] : site_.features) nodes.insert(node);
      } else if (const auto set = node_sets_.find(name); set != node_sets_.end()) {
        nodes.insert(set->second.begin(), set->second.end());
      } else if (site_.features.contains(name)) {
        nodes.insert(name);
      } else if (!site_.future_nodes.contains(name)) {
        audit_.refuse(setting, fmt::format("no NodeName or NodeSet line defines {}", name));
      }
    }
    return nodes;
  }

  void read_node_sets() {
    for (const Record& line : site_.conf.node_sets) {
      const Setting* listed = line.take("Nodes");
      NodeNames nodes = listed != nullptr ? nodes_in(*listed) : NodeNames{};
      const std::string feature = line.text("Feature");
      for (const auto& [node, features] : site_.features) {
        if (std::ranges::count(features, feature) != 0) nodes.insert(node);
      }
      node_sets_[line.text("NodeSet")] = std::move(nodes);
    }
  }

  void read_partition(const Record& record) {
    const Setting* listed = record.take("Nodes");
    Partition partition{&record, listed != nullptr ? nodes_in(*listed) : NodeNames{}};
    if (!names_.insert(record.head().value).second)
      audit_.refuse(record.head(), "that partition is defined twice");
    if (partition.nodes.empty() || !is_plain_name(record.head().value)) {
      record.dismiss();
      return audit_.note(
          Fate::kClosed, record.head(),
          "It was left out. A queue needs nodes, and a name of letters, digits, '-', '_' and '.'.");
    }
    const auto both = audit_.count(record.take("Priority"));
    partition.tier = audit_.count(record.take("PriorityTier")).value_or(both.value_or(1));
    const Record& with_mode = record.find("PreemptMode") != nullptr ? record : cluster_;
    partition.is_preemptible = cluster_.mentions("PreemptType", "preempt/partition_prio") &&
                               std::ranges::any_of(words("requeue cancel suspend"), [&](auto mode) {
                                 return with_mode.mentions("PreemptMode", mode);
                               });
    tiers_.insert(partition.tier);
    partitions_.push_back(std::move(partition));
  }

  /// The last partition with Default=YES is Slurm's default, and the first queue is Muster's.
  void choose_default() {
    auto chosen = partitions_.end();
    for (auto one = partitions_.begin(); one != partitions_.end(); ++one) {
      if (audit_.is_yes(one->record->take("Default"))) chosen = one;
    }
    if (chosen != partitions_.end()) {
      std::rotate(partitions_.begin(), chosen, chosen + 1);
    } else if (!partitions_.empty()) {
      audit_.note(Fate::kChanged, partitions_.front().record->head(),
                  "No partition was the default. A job that names no queue now goes to this one, "
                  "the first.");
    }
  }

  /// Slurm's default has changed, and its file does not tell the release.
  void note_absent_select_type() {
    if (cluster_.find("SelectType") != nullptr || partitions_.empty()) return;
    audit_.note({Fate::kChanged, partitions_.front().record->head().place, "no SelectType",
                 "Jobs share nodes. If scontrol show config says select/linear, each had whole "
                 "nodes: set exclusive = true in the queues for that."});
  }

  void write_queue(const Partition& partition) {
    const Record& record = *partition.record;
    site_.queues.push_back(record.head().value);
    site_.partitions.push_back(&record);
    toml_.table("[[queue]]", record.head().place);
    toml_.set("name", toml_string(record.head().value));
    if (!record.mentions("Nodes", "all"))
      toml_.set("nodes", toml_hosts({partition.nodes.begin(), partition.nodes.end()}));
    write_times(record);
    write_priority(partition);
    write_access(record);
    write_sharing(record);
    write_memory(record);
    write_queue_limits(record);
    write_billing(record);
    write_preemption(partition);
    read_partition_state(record);
  }

  void write_times(const Record& record) {
    const auto most = audit_.minutes(record.take("MaxTime"));
    const auto usual = audit_.minutes(record.take("DefaultTime"));
    if (most && usual > most)
      audit_.note(Fate::kChanged, *record.find("DefaultTime"),
                  "It is longer than MaxTime, which was taken in its place.");
    if (usual > 0ms)
      toml_.set("default_time", toml_length(std::min(*usual, most.value_or(*usual))));
    if (most) toml_.set("max_time", toml_length(*most));
  }

  /// A job's level is the sum of its queue's and its QOS's, and in Slurm the tier goes first.
  void write_priority(const Partition& partition) {
    std::int64_t step = 1;
    for (const auto& [name, priority] : site_.qos_priorities)
      step = std::max<std::int64_t>(step, priority + 1);
    const auto rank = std::distance(tiers_.begin(), tiers_.find(partition.tier));
    if (rank != 0)
      toml_.set("priority", std::to_string(rank * step),
                fmt::format("Its tier was {}.", partition.tier));
  }

  /// A restriction that Muster cannot state closes the queue to all but root.
  void write_access(const Record& record) {
    bool is_closed = audit_.is_yes(record.take("RootOnly"));
    const auto close = [&](Setting* setting, std::string_view advice) {
      if (setting == nullptr) return;
      audit_.note(Fate::kClosed, *setting,
                  fmt::format("The queue's users is only root. {}", advice));
      is_closed = true;
    };
    close(restriction(record, "AllocNodes"),
          "Users can submit from any host that has an agent. If that will do, change users.");
    if (Setting* setting = record.take("ReqResv"); audit_.is_yes(setting))
      close(setting, "A submit filter can demand a booking. Then change users.");
    for (const char* key : {"AllowAccounts", "DenyAccounts"}) {
      if (!site_.has_accounts()) close(restriction(record, key), "Import again with --accounts.");
    }
    for (const char* key : {"AllowQos", "DenyQos"}) {
      if (site_.qos_priorities.empty()) close(restriction(record, key), "Import again with --qos.");
    }
    if (Setting* allowed = restriction(record, "AllowAccounts");
        allowed != nullptr && site_.has_accounts()) {
      Strings groups;
      for (const std::string& name : record.list("AllowAccounts")) {
        if (site_.associations.account(lower_case(name)) != nullptr)
          groups.push_back(lower_case(name));
      }
      if (groups.size() != record.list("AllowAccounts").size())
        audit_.note(Fate::kChanged, *allowed,
                    "Those accounts that are not in the dump were left out.");
      if (groups.empty()) close(allowed, "Give it the groups that may use it, and take out users.");
      if (!groups.empty()) toml_.set("groups", toml_list(groups));
    }
    Strings users{"root"};
    if (restriction(record, "AllowGroups") != nullptr) {
      for (const std::string& group : record.list("AllowGroups")) users.push_back("@" + group);
    }
    if (is_closed && users.size() > 1)
      toml_.comment("AllowGroups was " + record.text("AllowGroups"));
    if (is_closed || users.size() > 1)
      toml_.set("users", toml_list(is_closed ? Strings{"root"} : users));
  }

  void write_sharing(const Record& record) {
    Setting* shared = record.take("OverSubscribe Shared");
    const std::string mode = shared != nullptr ? lower_case(shared->value) : "no";
    Setting* by_user = record.take("ExclusiveUser");
    Setting* exclusive = record.take("Exclusive");
    if (!audit_.is_yes(by_user)) by_user = nullptr;
    if (exclusive != nullptr && !record.mentions("Exclusive", "no") &&
        !record.mentions("Exclusive", "node"))
      by_user = exclusive;
    if (by_user != nullptr)
      audit_.note(Fate::kChanged, *by_user,
                  "With exclusive = true, not even one user's jobs share a node. Take it out to "
                  "let all share.");
    const bool oversubscribes = mode.starts_with("force") || mode.starts_with("yes");
    if (oversubscribes && !mode.ends_with(":1"))
      audit_.note(
          Fate::kChanged, *shared,
          "No two jobs share a CPU. To overload nodes, give them more cpus than they have.");
    const bool takes_whole_nodes =
        cluster_.mentions("SelectType", "select/linear") && !oversubscribes;
    if (mode == "exclusive" || takes_whole_nodes || by_user != nullptr ||
        record.mentions("Exclusive", "node"))
      toml_.set("exclusive", "true", takes_whole_nodes ? "As with select/linear." : "");
  }

  void write_memory(const Record& record) {
    const auto mib = [&](const Setting* setting) { return audit_.count(setting).value_or(0); };
    const std::uint64_t per_cpu = mib(record.take("DefMemPerCPU"));
    std::uint64_t per_node = mib(record.take("DefMemPerNode"));
    if (per_cpu == 0 && per_node == 0) per_node = mib(cluster_.find("DefMemPerNode"));
    if (per_node != 0) {
      toml_.set("default_memory_per_node", toml_memory(per_node));
      if (per_cpu != 0)
        audit_.note(Fate::kChanged, *record.find("DefMemPerCPU"),
                    "DefMemPerNode holds here too, and was taken. Keep the one that you mean.");
    } else if (per_cpu != 0) {
      toml_.set("default_memory_per_cpu", toml_memory(per_cpu));
    } else if (Setting* counted = cluster_.find("SelectTypeParameters");
               counted != nullptr && contains(lower_case(counted->value), "memory") &&
               mib(cluster_.find("DefMemPerCPU")) == 0) {
      audit_.note(Fate::kChanged, *counted,
                  "With no default memory, Slurm gave a job that asked for none all of a node's, "
                  "or the most allowed. Here it holds none, so jobs can run a node out of memory. "
                  "Set [jobs] default_memory_per_cpu.");
    }
  }

  /// Slurm counts the jobs of all the partitions that have one QOS together.
  void share_limits(const std::string& qos, const Record& record, Limits& limits) {
    const auto has_it = [&](const Partition& one) { return one.record->mentions("QOS", qos); };
    if (std::ranges::count_if(partitions_, has_it) < 2) return;
    SharedQos& shared = shared_qualities_[qos];
    shared.queues.push_back(record.head().value);
    shared.limits = std::exchange(limits, {});
    if (auto own = shared.limits.extract("per_job")) limits.insert(std::move(own));
  }

  void write_queue_limits(const Record& record) {
    Limits limits;
    if (Setting* named = record.take("QOS"); named != nullptr && !named->value.empty()) {
      const auto qos = site_.associations.qualities.find(lower_case(named->value));
      if (qos != site_.associations.qualities.end()) {
        read_limits(qos->second, LimitKind::kOfQos, limits, site_);
        if (!limits.empty()) toml_.comment("With the limits of the QOS " + qos->first);
        share_limits(qos->first, record, limits);
      } else {
        audit_.note(site_.enforces_limits ? Fate::kOpener : Fate::kUnneeded, *named,
                    site_.enforces_limits
                        ? "The queue lacks the limits of that QOS. Import again with --qos."
                        : "Slurm did not enforce it, as AccountingStorageEnforce lacks 'limits'.");
      }
    }
    if (const auto nodes = audit_.count(record.take("MaxNodes"))) {
      std::uint64_t& most = limits["per_job"].try_emplace("nodes", *nodes).first->second;
      most = std::min(most, *nodes);
    }
    write_own_limits(limits, toml_);
  }

  /// "CPU=1.0,Mem=0.25G,GRES/gpu=2". The weight of memory is for each MiB, unless it has a unit.
  void write_billing(const Record& record) {
    Setting* setting = record.find("TRESBillingWeights");
    std::map<std::string, double> weights;
    for (const std::string& item : record.list("TRESBillingWeights")) {
      const std::string text = lower_case(item);
      auto [tres, number] = cut(text, '=');
      const std::size_t unit =
          number.empty() ? std::string::npos : std::string_view("kmgtp").find(number.back());
      if (unit != std::string::npos) number.remove_suffix(1);
      const auto weight = parse_non_negative(number);
      if (!weight) return audit_.refuse(*setting, fmt::format("'{}' is not like CPU=1.0", item));
      const std::string key = key_of_tres(std::string(tres), site_);
      const double per_unit =
          unit == std::string::npos ? 1 : std::pow(1024, unit + (key == "memory" ? 0 : 1));
      weights.try_emplace("cpu", 0);
      if (key == "memory") {
        weights["memory_gib"] =
            *weight * (unit == std::string::npos ? 1024 : 1024 * 1024 / per_unit);
      } else if (key.empty() || key == "nodes" || key.starts_with("licences.")) {
        audit_.note(
            Fate::kChanged, *setting,
            fmt::format("There is no weight for {}. Bill CPUs, memory and the nodes' resources.",
                        tres));
      } else {
        weights[key == "cpus" ? "cpu" : key == "gpus" ? "gpu" : key] = *weight / per_unit;
      }
    }
    for (const auto& [key, weight] : weights)
      toml_.set("billing." + key, fmt::format("{}", std::min(weight, 1e6)));
    if (!weights.empty() && cluster_.mentions("PriorityFlags", "max_tres"))
      toml_.set("billing.largest_only", "true");
  }

  /// Any other job preempts a background job, so all that share its nodes must have been above it.
  /// The default queue is left alone, as most of the cluster's work would then go unbilled.
  void write_preemption(const Partition& guest) {
    bool has_owner = false;
    bool has_peer = false;
    for (const Partition& other : partitions_) {
      const auto is_shared = [&](const std::string& node) { return guest.nodes.contains(node); };
      if (!guest.is_preemptible || std::ranges::none_of(other.nodes, is_shared)) continue;
      has_owner = has_owner || other.tier > guest.tier;
      has_peer = has_peer || other.tier < guest.tier ||
                 (other.tier == guest.tier && !other.is_preemptible);
    }
    if (!has_owner) return;
    const Record& record = *guest.record;
    if (has_peer || &guest == &partitions_.front()) {
      return audit_.note(Fate::kOpener, record.head(),
                         "Higher tiers preempted its jobs, and now wait for them. With background "
                         "= true, any other queue preempts them, and they are not billed.");
    }
    site_.has_background_queue = true;
    toml_.set("background", "true");
    const Record& with_mode = record.take("PreemptMode") != nullptr ? record : cluster_;
    const bool suspends = with_mode.mentions("PreemptMode", "suspend");
    // Even with no GraceTime, Slurm waits KillWait between SIGTERM and SIGKILL.
    const std::uint64_t least = suspends ? 0 : audit_.count(cluster_.find("KillWait")).value_or(30);
    const std::uint64_t grace = std::max(audit_.count(record.take("GraceTime")).value_or(0), least);
    toml_.set("checkpoint_time", toml_length(static_cast<std::int64_t>(grace) * 1s),
              grace == least && !suspends ? "KillWait" : "GraceTime");
    if (suspends) toml_.set("preempt", R"("suspend")");
    if (with_mode.mentions("PreemptMode", "cancel")) {
      audit_.note(Fate::kChanged, *with_mode.take("PreemptMode"),
                  "A preempted job is requeued, and is cancelled only if it gave --no-requeue.");
    }
    audit_.note(Fate::kOpener, record.head(),
                "It is a background queue. Its jobs are not billed, and add up only under limits "
                "that name the queue.");
  }

  void read_partition_state(const Record& record) {
    const std::string state = lower_case(record.text("State"));
    if (state == "down" || state == "inactive")
      site_.marks.stopped_queues.push_back(record.head().value);
    if (state == "drain" || state == "inactive")
      site_.marks.closed_queues.push_back(record.head().value);
    if (state == "down" || state == "drain" || state == "inactive") {
      toml_.comment(fmt::format(
          "It was {}, so it begins stopped or closed: see muster queue --help.", state));
    } else if (!state.empty() && state != "up") {
      audit_.refuse(*record.find("State"), "the state must be UP, DOWN, DRAIN or INACTIVE");
    }
  }

  Site& site_;
  Audit& audit_;
  TomlText& toml_;
  const Record& cluster_;
  std::map<std::string, NodeNames> node_sets_;
  std::set<std::string> names_;
  std::set<std::uint64_t> tiers_;
  std::vector<Partition> partitions_;
  std::map<std::string, SharedQos> shared_qualities_;
};

/// Takes the names of a list that are among those that Muster has.
template <class IsKnown>
Strings known_names(const Record& record, std::string_view key, IsKnown is_known) {
  Strings names;
  for (const std::string& name : record.list(key)) {
    if (is_known(lower_case(name))) names.push_back(lower_case(name));
  }
  return names;
}

/// Slurm ignores a list of those that are denied, where it has one of those that are allowed.
void write_bans(const Record& record, Site& site) {
  const std::string& queue = record.head().value;
  const auto is_account = [&](const std::string& name) {
    return site.associations.account(name) != nullptr;
  };
  const Strings groups = known_names(record, "DenyAccounts", is_account);
  if (!groups.empty() && restriction(record, "AllowAccounts") == nullptr)
    write_ban({.groups = groups, .queues = {queue}}, "DenyAccounts, " + record.head().place, site);

  Strings qualities;
  const bool lists_allowed = restriction(record, "AllowQos") != nullptr;
  record.take("DenyQos");
  for (const auto& [name, priority] : site.qos_priorities) {
    if (lists_allowed ? !record.mentions("AllowQos", name) : record.mentions("DenyQos", name))
      qualities.push_back(name);
  }
  if (!qualities.empty())
    write_ban({.queues = {queue}, .qos = qualities}, "AllowQos or DenyQos, " + record.head().place,
              site);

  const Setting* no_root = record.take("DisableRootJobs");
  if (site.audit.is_yes(no_root != nullptr ? no_root : site.conf.cluster.find("DisableRootJobs")))
    write_ban({.users = {"root"}, .queues = {queue}}, "DisableRootJobs", site);
}

}  // namespace

void write_queues(Site& site) {
  QueueWriter(site).write();
  for (const Record* record : site.partitions) write_bans(*record, site);
}

}  // namespace muster::importer
