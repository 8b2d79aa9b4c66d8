#include <fmt/core.h>
#include <unistd.h>

#include "agent/checks/monitor.h"
#include "base/host_list.h"
#include "cli/cluster/table.h"
#include "cli/commands.h"
#include "cli/health/slurm_node.h"
#include "client/json.h"
#include "command/session.h"
#include "config/host_config.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"

namespace muster::cli {
namespace {

using protocol::CheckView;
using Saving = agent::CheckStates::Saving;

constexpr int kCannotTell = 3;

/// slurmd kills its HealthCheckProgram after a minute.
constexpr Duration kSlurmsPatience = 35s;

struct HealthOptions {
  bool as_json = false;
  bool of_cluster = false;
  bool for_slurm = false;
  std::string config_file;
  std::string state_file;
};

/// What to check here, and where this host's agent keeps its history.
struct LocalChecks {
  health::Settings settings;
  health::Role role{.name = std::string(short_host_name(os::host_name()))};
  std::string agents_history;
};

Result<LocalChecks> find_local_checks(std::string config_file) {
  LocalChecks local;
  const auto location = config::locate(os::own_environment());
  if (config_file.empty() && location && !location->is_personal()) {
    const auto host = config::load_host_config(*location);
    if (!host) return fail(host.error());
    if (host->fault) command::say("warning: muster.toml is passed over: " + host->fault->text());
    const protocol::HostSettings settings =
        host->settings.value_or(protocol::HostSettings{.is_node = true});
    local.role.name = host->name;
    local.settings = settings.checks.value_or(health::Settings{});
    local.role.runs_jobs = settings.runs_jobs();
    if (local.role.runs_jobs) local.role.gpus = settings.gpus();
    local.agents_history = host->folder() + "/health";
    return local;
  }
  if (geteuid() != 0 && location && location->is_personal())
    local.role.personal_user = os::user_name(geteuid());
  const std::string usual = fmt::format("{}/health.toml", config::kSystemFolder);
  if (config_file.empty() && !os::exists(usual)) return local;
  if (config_file.empty()) config_file = usual;
  return os::read_file(config_file, 4 * kMiB)
      .and_then(
          [&](const std::string& saved) { return config::parse_health_config(saved, config_file); })
      .map([&](const config::HealthConfig& config) {
        local.settings = config.checks;
        return local;
      });
}

std::vector<health::Reading> take_readings(const LocalChecks& local, agent::CheckStates states) {
  os::EventLoop loop;
  os::Children children(loop);
  std::optional<agent::Monitor> monitor;
  monitor.emplace(loop, children, std::move(states), std::vector<health::Check>{}, [&] {
    if (monitor->has_all_answered()) loop.stop();
  });
  monitor->set_idle(local.role.is_idle);
  monitor->watch(local.settings, local.role);
  loop.run();
  return monitor->readings();
}

/// As monitoring systems have it for their plug-ins.
int exit_code_for(const std::vector<CheckView>& checks) {
  const auto has = [&](const char* status) {
    return std::ranges::count(checks, status, &CheckView::status) != 0;
  };
  return has("failing")                     ? 2
         : has("warning")                   ? 1
         : has("unknown") || has("pending") ? kCannotTell
                                            : 0;
}

int print_readings(const std::vector<health::Reading>& readings, bool as_json) {
  std::vector<CheckView> checks;
  checks.reserve(readings.size());
  for (const health::Reading& one : readings)
    checks.push_back({one.name(), std::string(label(one.status)), one.message});
  if (as_json) {
    JsonList list;
    for (const CheckView& check : checks) list.add(client::to_json(check));
  } else {
    Table table({"CHECK", "STATUS", "MESSAGE"});
    for (const CheckView& check : checks) table.add({check.name, check.status, check.message});
  }
  return exit_code_for(checks);
}

int serve_slurm(LocalChecks local, const HealthOptions& options) {
  auto node = SlurmNode::find();
  if (!node) return command::complain(node.error(), kCannotTell);
  std::string state = options.state_file;
  if (state.empty()) {
    const std::string folder = "/var/lib/muster/" + local.role.name;
    if (auto made = os::make_directories(folder, 0755); !made)
      return command::complain(made.error(), kCannotTell);
    state = folder + "/health";
  }
  agent::CheckStates states(state, Saving::kAll);
  // Whoever has resumed the node has accepted what we drained it for.
  const health::CheckState::Numbers drained_for = states.of("slurm").faults;
  for (const auto& entry : drained_for) {
    if (!node->is_drained()) states.forgive(entry.first);
  }
  local.role.is_idle = node->is_idle();
  local.role.longest_check = kSlurmsPatience;
  const auto readings = take_readings(local, std::move(states));

  health::CheckState unfit;
  std::string trouble;
  bool is_sure = true;
  for (const health::Reading& one : readings) {
    is_sure = is_sure && (is_known(one.status) || !drained_for.contains(one.name()));
    // Slurm cannot be told to hold a node, or to do without one of its GPUs.
    if (one.status == health::Status::kPending ||
        (one.need == health::Need::kNothing && !one.wants_reboot))
      continue;
    unfit.faults[one.name()] = 1;
    if (trouble.empty()) trouble = fmt::format("{}: {}", one.name(), one.message);
  }
  const int exit_code = print_readings(readings, options.as_json);
  if (trouble.empty() && !is_sure) return exit_code;
  if (const auto settled = node->settle(trouble); !settled)
    return command::complain(settled.error(), kCannotTell);
  agent::CheckStates(state, Saving::kAll)
      .set("slurm", node->is_drained_by_us() ? unfit : health::CheckState{});
  return exit_code;
}

/// Whether the reading is an old one from a host that is asleep, or is dead and has its own fault
/// for that.
bool is_stale(const CheckView& check) { return check.message.starts_with("last heard"); }

/// Hosts that say the same share a line. Of those that are healthy, only the named are listed.
void print_hosts(const std::vector<protocol::HostHealth>& hosts, bool lists_all) {
  std::map<std::tuple<std::string, std::string, std::string>, Strings> names_by_result;
  Strings sound;
  for (const protocol::HostHealth& host : hosts) {
    if (!host.checks.empty() && exit_code_for(host.checks) == 0) sound.push_back(host.name);
    for (const CheckView& check : host.checks) {
      if (lists_all || (check.status != "ok" && !is_stale(check)))
        names_by_result[{check.name, check.status, check.message}].push_back(host.name);
    }
  }
  Table table({"HOSTS", "CHECK", "STATUS", "MESSAGE"});
  for (const auto& [result, names] : names_by_result)
    table.add({fold_hosts(names), std::get<0>(result), std::get<1>(result), std::get<2>(result)});
  if (!lists_all && !sound.empty()) table.add({fold_hosts(sound), "all", "ok", ""});
}

int show_cluster(const Strings& operands, bool as_json) {
  const auto named = expand_hosts(join(operands, ","));
  if (!named) return command::complain(named.error(), kCannotTell);
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), kCannotTell);
  if (cluster->location().is_personal())
    return command::complain(
        {"no cluster is configured", "", "muster health alone checks this machine"}, kCannotTell);
  auto report = cluster->call(protocol::ShowHealth{});
  if (!report) return command::complain(report.error(), kCannotTell);
  std::vector<protocol::HostHealth>& hosts = report->hosts;
  for (const std::string& name : *named) {
    if (std::ranges::count(hosts, name, &protocol::HostHealth::name) == 0)
      return command::complain(
          {fmt::format("there is no host '{}'", name), "", "muster nodes lists them"}, kCannotTell);
  }
  std::erase_if(hosts, [&](const auto& host) {
    return !named->empty() && std::ranges::count(*named, host.name) == 0;
  });
  std::vector<CheckView> all;
  std::optional<JsonList> list;
  if (as_json) list.emplace();
  for (protocol::HostHealth& host : hosts) {
    if (!host.first_seen) host.checks = {{"node", "unknown", "it has never connected"}};
    std::ranges::remove_copy_if(host.checks, std::back_inserter(all), is_stale);
    for (const CheckView& check : host.checks) {
      Json::Object json = client::to_json(check);
      json.insert(json.begin(), {"host", host.name});
      if (list) list->add(json);
    }
  }
  if (!as_json) print_hosts(hosts, !named->empty());
  return exit_code_for(all);
}

}  // namespace

int show_health(const Strings& arguments) {
  HealthOptions options;
  const auto operands = command::parse_options(
      {.command = "muster health",
       .usage = "[--json] [--cluster [HOSTS...]]",
       .about = "Checks this machine, with or without a cluster, and changes nothing. Exits with 0 "
                "if all\n"
                "is well, 1 after a warning, 2 if a check is failing, and 3 if one cannot tell.",
       .options = {{"json", 0, "", "print JSON", command::set_flag(options.as_json)},
                   {"cluster", 0, "",
                    "show what the agents have found: all that is wrong, or\nall about HOSTS",
                    command::set_flag(options.of_cluster)},
                   {"config", 0, "FILE",
                    "the checks, where there is no cluster\n(default: /etc/muster/health.toml)",
                    command::set_text(options.config_file)},
                   {"state", 0, "FILE", "keep history there, to see rates and what has shrunk",
                    command::set_text(options.state_file)},
                   {"slurm", 0, "", "drain or resume this node in the site's Slurm",
                    command::set_flag(options.for_slurm)}},
       .examples = "muster health\nmuster health --cluster n12"},
      arguments);
  if (!operands) return command::complain(operands.error(), kCannotTell);
  if (options.of_cluster) return show_cluster(*operands, options.as_json);
  if (!operands->empty())
    return command::complain({.cause = "muster health checks only this machine",
                              .remedy = "add --cluster to see other hosts"},
                             kCannotTell);
  const auto local = find_local_checks(options.config_file);
  if (!local) return command::complain(local.error(), kCannotTell);
  if (options.for_slurm) return serve_slurm(*local, options);
  const bool has_own_state = !options.state_file.empty();
  return print_readings(
      take_readings(*local, {has_own_state ? options.state_file : local->agents_history,
                             has_own_state ? Saving::kAll : Saving::kNothing}),
      options.as_json);
}

int health_for_slurm(const Strings& arguments) {
  Strings all = arguments;
  all.insert(all.begin(), "--slurm");
  return show_health(all);
}

}  // namespace muster::cli
