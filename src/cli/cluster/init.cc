#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/new_cluster.h"
#include "command/session.h"
#include "config/config.h"
#include "os/files.h"
#include "os/self.h"
#include "wire/tls.h"

namespace muster::cli {
namespace {

constexpr std::string_view kTemplate =
    R"(# A Muster cluster. Only a controller's host needs all of this file. A setting that is commented
# out shows its default, or an example. After a change: muster cluster reload.

controller = "{controller}"
port = {port}

# A second controller, which takes over by itself. It needs every key, and both need the first
# one's state folder on shared storage.
{standby}

# For calendars and monthly usage. Without it, the controller's own.
# time_zone = "Europe/Berlin"

# Hosts where users submit, and nothing runs. Each needs an agent.
{login}

# Root is an administrator on the controller's host, and on these.
# admin_hosts = "login1"

# Where users reach the site's muster web. Their sign-in links lead there.
# web_url = "https://cluster.example.org/"

# Where each host keeps its state, and where the keys are. The state belongs on a local disk. The
# controller needs every key; any other host should have only its own.
# state = "{state}"
# keys = "keys"

# One such block for each kind of node. What is not declared, each agent discovers.
[[nodes]]
names = "{nodes}"
{cpus}
# memory = "250G"
# gpus = 4
# features = ["xeon", "ib"]

# The first queue is the default. Time limits are what lets backfill plan, so set default_time.
[[queue]]
name = "main"
# nodes = "{nodes}"
# default_time = "1h"
# max_time = "2d"
# priority = 0                    # Jobs of a higher queue go first.
# users = ["kim", "@chem"]        # Who may submit to it: users, and Unix groups.
# urgent = false                  # Its jobs go before all others.
# background = false              # Its jobs fill idle nodes, and are preempted by any other.
# preempt = "requeue"             # Or "suspend", which freezes a background job where it can.
# checkpoint_time = "1m"          # For a job that is preempted, or continues past its limit.
# default_memory_per_cpu = "2G"
# per_job.nodes = 16              # Its largest job.

[jobs]
# cgroups = true
# default_memory_per_cpu = "2G"   # Without it, a job that asks for no memory has no limit.
# kill_after = "30s"              # From SIGTERM to SIGKILL.
# prolog = "/etc/muster/prolog"   # Run by root on each of a job's nodes. A failure drains the node.
# epilog = "/etc/muster/epilog"
# hook_limit = "5m"
# unkillable_after = "1m"         # A process that outlasts SIGKILL for so long drains its node.
# private_tmp = false             # A /tmp and a /dev/shm for each job, removed at its end.
# max_jobs = 1000000              # Waiting or running.
# max_jobs_per_user = 200000
# keep_scripts = "30d"            # For so long after submission, an ended job can be requeued.
# submit_filter = "/etc/muster/filter"   # Accepts, changes or refuses each request.
# submit_filter_limit = "10s"

[failures]
# lost_after = "30s"              # A node that is silent for so long is down.
# requeue_after = "5m"            # So much later its jobs run again, if other hosts can vouch
                                  # that they have stopped. With "never", only on proof.
# max_requeues = 10

[mail]
# sendmail = ["/usr/sbin/sendmail"]
# from = "muster@example.org"

# Fair share: between groups, and then between the users of each.
# [[group]]
# name = "chem"
# share = 30
# members = ["@chem"]
# parent = "science"              # An earlier group, whose share it divides with its siblings.

# On what runs at once: jobs, nodes, cpus, gpus or memory, for each job, user, group or queue.
# [[limit]]
# per = "user"
# jobs = 10

)";

constexpr std::string_view kOptionalSettings =
    R"(# Time limits and priorities by the time of day, in time_zone.
# [[period]]
# name = "day"
# days = "mon-fri"
# from = "08:00"
# until = "18:00"
# max_time = "1h"

# Only jobs that end in time start before it. To move it, edit it and reload.
# [[maintenance]]
# from = "2031-03-09 08:00"
# for = "8h"

# Lets users set nodes aside with muster book.
# [booking]
# node_hours = 100                # That each may hold at a time.

# Switches idle nodes off, by IPMI if [[nodes]] has bmc = "{node}-ipmi", or else by a command.
# [power]
# off_after = "30m"
# only_when_booked = false

# Set one of these, or incidents are seen only by whoever reads muster events.
[alerts]
# mail = "ops@example.org"
# command = "logger -t muster"    # Gets the alert on stdin.

# The built-in checks need no settings. muster health shows what they see on a host.
[health]
# every = "30s"
# slow_every = "15m"              # For SMART, power supplies, leftovers and the benchmark.
# off = ["speed", "space /archive"]
# mount_limit = "5s"              # A shared disk that takes longer to answer has hung.
# warn_below = ["10%", "2T"]      # Free space on a shared disk: whichever of the two is less.
# hold_below = ["3%", "200G"]
# freeze_below = ["1%", "50G"]
# corrected_per_day = 24          # A memory module with more errors drains its node.
# gather = "15s"                  # An alert waits so long for the same fault on other nodes.
# return_after = "2m"             # A drained node returns once its checks have passed for so long.
# cool_for = "10m"                # Between the steps down, after heat.
# reboot_after = "4m"             # Until a dead or stuck node is power-cycled, or "never".
# max_reboots = 3
# cap = "10%"                     # Of the nodes: no more are drained, or rebooted at a time.

# A file system that every node must have. Those on the network are watched even if not listed.
# [[mount]]
# path = "/home"

# [[service]]
# unit = "sssd"
# test = "getent passwd ada"

# A check of the site's own. It passes if the command exits with 0.
# [[check]]
# name = "nhc"
# command = "/usr/sbin/nhc MARK_OFFLINE=0"
# every = "5m"

# The machine room's sensor, and the degrees at which to act.
# [room]
# hosts = "login1"
# file = "/sys/bus/w1/devices/28-0000075a3b1c/temperature"
# hold_at = 30
# slow_at = 33
# freeze_at = 37
# off_at = 41

# For muster events --report.
# [[part]]
# name = "disk"
# count = 96
# since = 2031-03-09
)";

/// Gives how many were missing.
Result<std::size_t> make_keys(const config::Config& config) {
  if (auto made = os::make_directories(config.key_folder, 0700); !made) return fail(made.error());
  std::size_t count = 0;
  for (const std::string& host : config.agent_hosts()) {
    if (os::exists(config.key_file(host))) continue;
    const auto written =
        os::write_new_file(config.key_file(host), os::random_hex(2 * wire::kKeyBytes) + "\n", 0600);
    if (!written) return fail(written.error());
    ++count;
  }
  return count;
}

}  // namespace

std::string absolute_folder(std::string folder) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return folder.starts_with('/') ? folder : os::working_directory().value_or(".") + "/" + folder;
}

std::string optional_settings() { return std::string(kOptionalSettings); }

Result<void> write_new_cluster(const std::string& folder, const std::string& text,
                               const config::Config& config) {
  const std::string file = folder + "/muster.toml";
  auto written = os::make_directories(folder, 0755)
                     .and_then([&] { return make_keys(config); })
                     .and_then([&](std::size_t) { return os::write_new_file(file, text, 0644); });
  if (!written) return written;
  fmt::print("Wrote {}, and {} in {}.\n", file, count_of(config.agent_hosts().size(), "key"),
             config.key_folder);
  if (folder != config::kSystemFolder)
    fmt::print("On every host:  export MUSTER_CONFIG={}\n", shell_quote(file));
  fmt::print("A host with no controller needs only its own key, and a muster.toml with:\n");
  fmt::print("  controller = \"{}\"\n", config.controller);
  if (config.port != config::kDefaultPort) fmt::print("  port = {}\n", config.port);
  fmt::print("On {}:  musterd controller\nOn {}:  musterd agent\n",
             join(config.controller_hosts(), " and "), fold_hosts(config.agent_hosts()));
  return {};
}

int cluster_init(const Strings& arguments) {
  std::string head;
  std::string standby;
  Strings nodes;
  Strings logins;
  std::optional<std::uint32_t> cpus;
  std::uint32_t port = config::kDefaultPort;
  const auto operands = command::parse_options(
      {.command = "muster cluster init",
       .usage = "DIR --controller HOST --nodes NODES",
       .about = "Writes DIR/muster.toml, and a key for each host.",
       .options = {{"controller", 0, "HOST", "where the controller will run",
                    command::set_text(head)},
                   {"standby", 0, "HOST", "where a second controller will wait to take over",
                    command::set_text(standby)},
                   {"nodes", 0, "NODES", "the compute nodes, like 'n[1-4]'",
                    command::set_parsed(nodes, expand_hosts)},
                   {"login", 0, "HOSTS", "other hosts from which users submit",
                    command::set_parsed(logins, expand_hosts)},
                   {"cpus", 0, "K", "CPUs on each node (default: as discovered)",
                    command::set_count(cpus, 1, UINT16_MAX)},
                   {"port", 0, "PORT", fmt::format("the controller's (default: {})", port),
                    command::set_count(port, 1, UINT16_MAX)}},
       .examples = "muster cluster init /etc/muster --controller head --nodes 'n[1-64]'"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() != 1 || operands->front().empty() || head.empty() || nodes.empty()) {
    return command::complain(
        {.cause = "muster cluster init takes a folder, --controller and --nodes",
         .remedy = "see muster cluster init --help"});
  }
  const std::string folder = absolute_folder(operands->front());
  const std::string file = folder + "/muster.toml";
  if (os::exists(file)) {
    return command::complain({.cause = file + " is there already",
                              .remedy = "edit it, and run muster cluster keys for any new hosts"},
                             command::kRefused);
  }

  const bool is_system = folder == config::kSystemFolder;
  std::string text = fmt::format(
      kTemplate, fmt::arg("controller", head), fmt::arg("port", port),
      fmt::arg("standby", standby.empty() ? R"(# standby = "head2")"
                                          : fmt::format(R"(standby = "{}")", standby)),
      fmt::arg("nodes", fold_hosts(nodes)),
      fmt::arg("state", is_system ? "/var/lib/muster" : "state"),
      fmt::arg("login", logins.empty() ? R"(# login_hosts = "login[1-2]")"
                                       : fmt::format(R"(login_hosts = "{}")", fold_hosts(logins))),
      fmt::arg("cpus", cpus ? fmt::format("cpus = {}", *cpus) : "# cpus = 64"));
  text += kOptionalSettings;
  const auto config = config::parse_config(text, "muster.toml", folder);
  if (!config) return command::complain({.cause = config.error().cause});
  const auto written = write_new_cluster(folder, text, *config);
  return written ? 0 : command::complain(written.error(), command::kRefused);
}

int cluster_keys(const Strings& arguments) {
  const auto parsed = command::parse_only_options(
      {.command = "muster cluster keys",
       .about = "Makes a key for each host in muster.toml that has "
                "none. To replace one, remove it first.",
       .examples = "muster cluster keys\nrm /etc/muster/keys/n3.key && muster cluster keys"},
      arguments);
  if (!parsed) return command::complain(parsed.error());
  const auto location = config::locate(os::own_environment());
  if (!location) return command::complain(location.error(), command::kRefused);
  if (location->is_personal())
    return command::complain({.cause = "the personal cluster needs no keys"}, command::kRefused);
  const auto count = config::load_config(*location).and_then(make_keys);
  if (!count) return command::complain(count.error(), command::kRefused);
  fmt::print("Made {}.\n", count_of(*count, "key"));
  return 0;
}

}  // namespace muster::cli
