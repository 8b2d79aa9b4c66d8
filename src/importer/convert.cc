#include "importer/convert.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "importer/site.h"

namespace muster::importer {
namespace {

struct OtherFile {
  std::string_view name;
  Fate fate;
  std::string_view advice;
};

/// The files beside slurm.conf that Slurm reads, and the import does not.
constexpr auto kOtherFiles = std::to_array<OtherFile>({
    {"cgroup.conf", Fate::kChanged,
     "Muster always holds a job to its own CPUs, memory and GPUs, with no swap: see node.md."},
    {"plugstack.conf", Fate::kOpener,
     "SPANK plug-ins do not run, and their options are unknown. Use a prolog or a submit filter."},
    {"topology.yaml", Fate::kChanged,
     "It was not read. List the switches as [[switch]]: see scheduling.md."},
    {"oci.conf", Fate::kChanged,
     "There is no --container. Jobs can start their containers themselves."},
    {"resources.yaml", Fate::kChanged,
     "It was not read. Count such resources as licences: see cluster.md."},
});

std::vector<Record> read_if_there(const std::string& path, Scope scope, const ReadFile& read,
                                  Audit& audit) {
  const auto saved = read(path);
  if (!saved && saved.error().kind == Error::Kind::kNotFound) return {};
  return read_slurm_file(path, scope, read, audit);
}

void read_sources(const Sources& sources, const ReadFile& read, Site& site) {
  const std::string& path = sources.slurm_conf;
  site.conf = read_slurm_conf(path, read, site.audit);
  site.gres_lines = read_if_there(beside(path, "gres.conf"), Scope::kGres, read, site.audit);
  // Without the plug-in, Slurm does not read the file either.
  const Record& cluster = site.conf.cluster;
  const std::string topology = beside(path, "topology.conf");
  if (cluster.mentions("TopologyPlugin", "topology/tree") ||
      cluster.mentions("TopologyPlugin", "topology/block")) {
    site.switch_lines = read_if_there(topology, Scope::kSwitch, read, site.audit);
    Setting& plugin = *cluster.take("TopologyPlugin");
    if (site.switch_lines.empty())
      site.audit.note(
          Fate::kChanged, plugin,
          fmt::format("No switches were found in {}. Add a [[switch]] for each.", topology));
  } else if (read(topology)) {
    site.audit.note({Fate::kUnneeded, topology, "the whole file",
                     "With this TopologyPlugin, Slurm built no tree from it."});
  }
  for (const auto& [name, fate, advice] : kOtherFiles) {
    if (read(beside(path, name)))
      site.audit.note({fate, beside(path, name), "the whole file", std::string(advice)});
  }
  for (const auto& [file, parse] :
       {std::pair{sources.accounts, &read_dump}, {sources.qos, &read_qos_list}}) {
    if (file.empty()) continue;
    if (const auto saved = read(file); saved) {
      parse(file, *saved, site.associations, site.audit);
    } else {
      site.audit.refuse(saved.error());
    }
  }
}

void read_enforcement(Site& site) {
  Setting* setting = site.conf.cluster.take("AccountingStorageEnforce");
  const auto has = [&](std::string_view any) {
    return std::ranges::any_of(words(any), [&](std::string_view word) {
      return site.conf.cluster.mentions("AccountingStorageEnforce", word);
    });
  };
  site.enforces_limits = has("all safe limits 2");
  site.enforces_qos = has("all qos");
  site.enforces_associations =
      site.enforces_limits || site.enforces_qos || has("associations wckeys 1");
  if (has("all wckeys"))
    site.audit.note(Fate::kOpener, *setting, "There are no WCKeys, so a job needs none.");
  if (has("nojobs nosteps"))
    site.audit.note(Fate::kChanged, *setting, "Every job and step is recorded.");
  if (site.enforces_limits && site.associations.qualities.empty())
    site.audit.note(Fate::kOpener, *setting,
                    "Any limits that your QOS have are missing. Import again with --qos.");
}

/// SlurmctldHost is NAME or NAME(ADDRESS).
void write_controllers(const Sources& sources, Site& site) {
  std::vector<Setting*> settings;
  for (Setting* one : site.conf.cluster.settings()) {
    if (lower_case(one->key) == "slurmctldhost") settings.push_back(one);
  }
  for (const char* key : {"ControlMachine", "BackupController"}) {
    if (Setting* one = site.conf.cluster.take(key)) settings.push_back(one);
  }
  Strings names;
  for (Setting* setting : settings) {
    setting->is_settled = true;
    const auto [host, address] = cut(setting->value, '(');
    std::string name(cut(host, ',').first);
    if (name == "localhost") {
      name = sources.own_host;
      site.audit.note(Fate::kChanged, *setting,
                      "The controller goes by its host's name, so this host's was taken.");
    }
    if (name.empty() || std::ranges::count(names, name) != 0) continue;
    if (!is_plain_name(name)) site.audit.refuse(*setting, "that is not the name of a host");
    if (!address.empty() && address != name + ")")
      site.audit.note(Fate::kChanged, *setting,
                      "Agents reach the controller by its name. If they need this address, put it "
                      "in /etc/hosts.");
    names.push_back(name);
    if (names.size() == 1) site.toml.set("controller", toml_string(name), setting->place);
    if (names.size() == 2) site.toml.comment("standby = " + toml_string(name));
    if (names.size() > 1 || contains(host, ",")) {
      site.audit.note(Fate::kChanged, *setting,
                      "There is no second controller yet. Put the queue on shared storage, and set "
                      "standby: see controller.md.");
    }
  }
  if (names.empty())
    site.audit.refuse({"it names no controller", sources.slurm_conf, "add SlurmctldHost=HOST"});
}

/// "NAME[:COUNT]", or with '*' in early releases.
void write_licences(Site& site) {
  const Setting* setting = site.conf.cluster.find("Licenses");
  for (std::string item : site.conf.cluster.list("Licenses")) {
    std::ranges::replace(item, '*', ':');
    const auto [name, count] = cut(item, ':');
    const auto number = count.empty() ? 1 : parse_integer<std::uint32_t>(count);
    if (!number || name.empty() || lower_case(name) == "gpu" ||
        name.find_first_of(" =") != name.npos)
      return site.audit.refuse(*setting, "a licence must be NAME or NAME:COUNT");
    site.licences[lower_case(name)] += *number;
  }
  Strings items;
  for (const auto& [name, count] : site.licences)
    items.push_back(fmt::format("{} = {}", toml_key(name), count));
  if (!items.empty()) site.toml.set("licences", "{ " + join(items, ", ") + " }", setting->place);
}

/// Slurm's scripts are left as comments. Run as root without Slurm's variables, a line such as
/// "rm -rf /scratch/$SLURM_JOB_ID" would remove everybody's files.
void write_hooks(Site& site) {
  for (Setting* setting : site.conf.cluster.settings()) {
    const std::string key = lower_case(setting->key);
    if (key != "prolog" && key != "epilog") continue;
    setting->is_settled = true;
    if (setting->value.empty()) continue;
    site.toml.comment(fmt::format("{} = {}", key, toml_string(setting->value)));
    site.audit.note(Fate::kOpener, *setting,
                    "It does not run yet, as it would get MUSTER_JOB_ variables in place of "
                    "Slurm's. Adapt it (node.md), and take the '#' from its line in [jobs].");
  }
}

void write_jobs(Site& site) {
  const Record& cluster = site.conf.cluster;
  site.toml.table("[jobs]");
  const auto carry = [&](std::string_view keys, std::string_view name, auto as_toml) {
    const Setting* setting = cluster.take(keys);
    if (const std::uint64_t count = site.audit.count(setting).value_or(0); count != 0)
      site.toml.set(name, as_toml(count), fmt::format("{}, {}", setting->key, setting->place));
  };
  const auto seconds = [](std::uint64_t count) {
    return toml_length(static_cast<std::int64_t>(count) * 1s);
  };
  carry("DefMemPerCPU", "default_memory_per_cpu", toml_memory);
  carry("KillWait", "kill_after", seconds);
  carry("UnkillableStepTimeout", "unkillable_after", seconds);
  carry("PrologEpilogTimeout PrologTimeout EpilogTimeout", "hook_limit", seconds);
  carry("MaxJobCount", "max_jobs", [](std::uint64_t count) {
    return std::to_string(std::min<std::uint64_t>(count, 100'000'000));
  });
  if (Setting* setting = cluster.take("JobContainerType NamespaceType");
      setting != nullptr && !setting->value.ends_with("none")) {
    site.toml.set("private_tmp", "true", setting->place);
    site.audit.note(Fate::kChanged, *setting,
                    "Each job has a /tmp and a /dev/shm of its own. No other folder is private.");
  }
  write_hooks(site);
  if (Setting* setting = cluster.take("JobRequeue"); site.audit.count(setting) == 0U) {
    site.toml.table("[failures]", "JobRequeue=0: a job whose node is lost does not run again.");
    site.toml.set("max_requeues", "0", setting->place);
    site.audit.note(Fate::kChanged, *setting,
                    "A job whose node is lost does not run again, even with --requeue. One that is "
                    "preempted does, unless it gave --no-requeue.");
  }
  if (Setting* setting = cluster.take("HealthCheckProgram");
      setting != nullptr && !setting->value.empty()) {
    site.audit.note(Fate::kChanged, *setting,
                    "Muster has checks of its own. Add this as a [[check]] once it reports a fault "
                    "by its exit code, and not by scontrol: see health.md.");
  }
}

void write_scheduling(Site& site) {
  const Record& cluster = site.conf.cluster;
  const bool never_backfills = lower_case(cluster.text("SchedulerType")) == "sched/builtin";
  const bool goes_by_arrival = lower_case(cluster.text("PriorityType")) == "priority/basic";
  if (never_backfills || goes_by_arrival) {
    site.toml.table("[scheduling]",
                    "As in Slurm. Without this, short and wide jobs wait less, and none starves.");
    site.toml.set("policy", never_backfills ? R"("fcfs")" : R"("easy")");
  }
  const bool weighs_shares =
      site.audit.count(cluster.find("PriorityWeightFairshare")) > 0U && !goes_by_arrival;
  if (!weighs_shares && !site.has_accounts()) return;
  if (!weighs_shares) {
    site.audit.note(Fate::kChanged, site.associations.accounts.front().record.head(),
                    "Slurm gave the shares no weight, and Muster goes by them. For the old order, "
                    "take out [fair_share] and the shares, and make each group's members a list.");
  } else if (!site.has_accounts()) {
    site.audit.note(
        Fate::kChanged, *cluster.take("PriorityWeightFairshare"),
        "All users have equal shares. For those of your accounts, import again with --accounts.");
  }
  site.toml.table("[fair_share]");
  Setting* setting = cluster.take("PriorityDecayHalfLife");
  if (setting == nullptr) return;
  const Duration half_life = site.audit.minutes(setting).value_or(0ms);
  site.toml.set("half_life", toml_length(half_life == 0ms ? kTenYears : half_life), setting->place);
  if (half_life == 0ms)
    site.audit.note(Fate::kChanged, *setting,
                    "Usage always fades, so half_life is the longest that it can be.");
}

}  // namespace

Result<Conversion> convert(const Sources& sources, const ReadFile& read) {
  Site site;
  read_sources(sources, read, site);
  if (site.audit.fault()) return fail(*site.audit.fault());
  read_enforcement(site);
  site.marks.first_job_id = site.audit.count(site.conf.cluster.take("FirstJobId")).value_or(1);

  site.toml.comment(fmt::format("A Muster cluster, imported from {}.", sources.slurm_conf));
  site.toml.comment(
      "slurm-import.txt lists what was not carried over. After a change: muster cluster check, "
      "then");
  site.toml.comment("muster cluster reload.");
  write_controllers(sources, site);
  if (sources.login_hosts.empty()) {
    site.toml.comment(R"(login_hosts = "login[1-2]"  # Where users submit, and nothing runs.)");
  } else {
    site.toml.set("login_hosts", toml_hosts(sources.login_hosts));
  }
  for (const auto step :
       {write_licences, write_nodes, write_switches, rank_qualities, write_queues, write_jobs,
        write_scheduling, write_groups, write_qualities, write_association_limits}) {
    if (!site.audit.fault()) step(site);
    if (step == write_nodes && site.features.empty())
      site.audit.refuse(
          {"it has no nodes", sources.slurm_conf, "add a NodeName line for each kind of node"});
  }
  if (site.audit.fault()) return fail(*site.audit.fault());
  const Setting* state = site.conf.cluster.find("StateSaveLocation");
  return Conversion{site.toml.text(), site.audit.finish(), std::move(site.marks),
                    state != nullptr ? state->value : "/var/spool"};
}

}  // namespace muster::importer
