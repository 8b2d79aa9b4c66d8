#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "client/job_keeper.h"
#include "command/dispatch.h"
#include "command/session.h"
#include "config/host_config.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::cli {
namespace {

/// Warns only of what this host can see: it may hold only its own key, and only nodes need the
/// prolog.
void warn_of_oddities(const config::Config& config) {
  for (const std::string& hook : {config.keeper.prolog, config.keeper.epilog}) {
    if (!hook.empty() && !os::is_executable_file(hook)) {
      command::say(fmt::format(
          "warning: {} cannot be run here; a node where it cannot will be drained", hook));
    }
  }
  const Strings& power =
      config.power.command.empty() ? config.power.ipmitool : config.power.command;
  if (config.power.off_after &&
      !os::find_program(power.front(), search_path_of(os::own_environment()))) {
    command::say(fmt::format("warning: there is no {} here to switch nodes with", power.front()));
  }
  if (config.policy.runs_only_when_booked && !config.booking)
    command::say(
        "warning: jobs run only in booked time, and with no [booking] only administrators can "
        "book");
  if (config.sendmail.empty() ||
      !os::find_program(config.sendmail.front(), search_path_of(os::own_environment()))) {
    command::say(
        "warning: there is no sendmail here, and the controller's host needs one to send mail");
  }
}

/// For a host whose file only says where the controller is.
int check_contact(const config::Location& location, const config::HostConfig& host) {
  if (host.own.is_controller_host(location.host))
    return command::complain(config::load_config(location).error(), command::kRefused);
  const auto key = read_key(host.own, host.name);
  if (!key && geteuid() == 0) return command::complain(key.error(), command::kRefused);
  fmt::print("{} is in order: {} {} its settings from {}.\n", location.config_file, host.name,
             host.settings ? "has" : "will get", host.own.controller);
  return 0;
}

int check(const Strings& arguments) {
  const auto operands = command::parse_options(
      {.command = "muster cluster check",
       .usage = "[FILE]",
       .about = "Checks muster.toml and, on the controller's host, the keys.",
       .examples = "muster cluster check\nmuster cluster check draft.toml"},
      arguments);
  if (!operands) return command::complain(operands.error());
  Environment environment = os::own_environment();
  if (!operands->empty()) environment["MUSTER_CONFIG"] = operands->front();
  const auto location = config::locate(environment);
  if (!location) return command::complain(location.error(), command::kRefused);
  if (location->is_personal())
    return command::complain(
        {.cause = "no cluster is configured", .remedy = "see muster cluster init --help"},
        command::kRefused);
  if (const auto host = config::load_host_config(*location); host && !host->has_copy)
    return check_contact(*location, *host);
  const auto config = config::load_config(*location);
  if (!config) return command::complain(config.error(), command::kRefused);
  const bool is_controller =
      config->is_controller_host(location->host) && access(config->key_folder.c_str(), X_OK) == 0;
  for (const std::string& host : config->agent_hosts()) {
    if (!is_controller && access(config->key_file(host).c_str(), R_OK) != 0) continue;
    if (const auto key = read_key(*config, host); !key)
      return command::complain(key.error(), command::kRefused);
  }
  warn_of_oddities(*config);
  fmt::print("{} is in order: {}, {}.\n", location->config_file,
             count_of(config->nodes.size(), "node"),
             count_of(config->policy.queues.size(), "queue"));
  return 0;
}

int reload(const Strings& arguments) {
  const auto parsed = command::parse_only_options(
      {.command = "muster cluster reload",
       .about = "Has the controller read muster.toml and the keys again. If "
                "they have a fault, it\nkeeps what it has.",
       .examples = "muster cluster check && muster cluster reload"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (cluster->location().is_personal())
    return command::complain({.cause = "no cluster is configured"}, command::kRefused);
  const auto done = cluster->call(protocol::Reload{});
  return done ? 0 : command::give_up(*cluster, done.error());
}

int stop(const Strings& arguments) {
  const auto parsed = command::parse_only_options(
      {.command = "muster cluster stop",
       .about = "Stops the controller, or the personal cluster. Running jobs "
                "go on, and the queue is\nkept for its next start.",
       .examples = "muster cluster stop"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  auto cluster = command::open_cluster();
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (!cluster->is_running()) return 0;
  const auto done = cluster->call(protocol::ShutDown{});
  if (!done) return command::give_up(*cluster, done.error());
  cluster->await_hang_up();
  if (done->count != 0)
    command::say(fmt::format("stopped; its queue keeps {}, and those that are running go on",
                             count_of(done->count, "job")));
  return 0;
}

/// For salloc and srun, which run this on a job's first node to learn how to reach its keeper.
int print_contact(const Strings&) {
  const auto contact = client::own_contact(os::own_environment());
  if (!contact) return command::complain(contact.error());
  return os::write_all(STDOUT_FILENO, *contact) ? 0 : 1;
}

constexpr auto kSubcommands = std::to_array<command::Command>({
    {"init", cluster_init, "write a new cluster's muster.toml and keys"},
    {"import", cluster_import, "make a new cluster from Slurm's files"},
    {"check", check, "check muster.toml and the keys"},
    {"keys", cluster_keys, "make the keys of new hosts"},
    {"reload", reload, "put a changed muster.toml into effect"},
    {"backup", cluster_backup, "copy the queue and its history, while the controller runs"},
    {"restore", cluster_restore, "bring the queue back from a backup"},
    {"stop", stop, "stop the controller, or the personal cluster"},
    {"contact", print_contact, ""},
    {"knock", cluster_knock, ""},
    {"read-log", cluster_read_log, ""},
    {"read-output", cluster_read_output, ""},
    {"terminal", cluster_terminal, ""},
});

}  // namespace

int cluster(const Strings& arguments) {
  return command::dispatch(
      {.command = "muster cluster",
       .usage = "COMMAND [ARGUMENTS]",
       .about = "Sets up and looks after a cluster in which Muster is the batch system.",
       .examples = "muster cluster init /etc/muster --controller head --nodes 'n[1-64]'\n"
                   "muster cluster check && muster cluster reload"},
      kSubcommands, arguments);
}

}  // namespace muster::cli
