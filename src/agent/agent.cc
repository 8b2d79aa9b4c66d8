#include "agent/agent.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "agent/hardware.h"
#include "base/overloaded.h"
#include "controller/daemon/log.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/self.h"

namespace muster::agent {
namespace {

using controller::Channel;

constexpr Duration kGpuCountLimit = 1min;

/// Changes with a reboot, and also if the folder is lost.
Result<std::string> boot_of(const std::string& folder) {
  const std::string path = folder + "/identity";
  std::string identity = os::read_or_empty(path);
  if (identity.empty()) {
    identity = os::random_hex(16);
    if (auto written = os::write_file(path, identity); !written) return fail(written.error());
  }
  return fmt::format("{}/{}", trim(os::read_or_empty("/proc/sys/kernel/random/boot_id")), identity);
}

std::string unenforced_with(const Cgroup& cgroup, bool is_overcommitted) {
  Strings gaps;
  if (cgroup.memory.empty()) gaps.emplace_back("memory limits (no cgroup)");
  if (is_overcommitted) {
    gaps.emplace_back("CPU counts (more are declared than there are)");
  } else if (cgroup.cpuset.empty()) {
    gaps.emplace_back("CPU counts (set by affinity, which a job can undo)");
  }
  return join(gaps, ", ");
}

/// This host as the configuration names it: with its domain, or without.
Result<std::string> own_name(const client::Location& location, const controller::Config& config,
                             const std::string& given) {
  const Strings hosts = config.agent_hosts();
  for (const std::string& name :
       given.empty() ? Strings{os::host_name(), location.host} : Strings{given}) {
    if (std::ranges::count(hosts, name) != 0) return name;
  }
  return fail({fmt::format("{} is not among the nodes or the login_hosts",
                           given.empty() ? location.host : given),
               location.config_file, "add it there, or say which node this is with --name"});
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::start(os::EventLoop& loop, os::Children& children,
                                            const client::Location& location,
                                            const controller::Config& config, Options options) {
  const auto name = own_name(location, config, options.name);
  if (!name) return fail(name.error());
  std::unique_ptr<Agent> agent(new Agent);
  agent->route_ = {config.controller, config.port, nullptr, std::move(options.connect_here)};
  if (!agent->route_.connect_here) {
    const auto key = read_key(config, *name);
    if (!key) return fail(key.error());
    agent->route_.tls = std::make_unique<wire::Tls>(*key, *name);
  }

  // Each user must be able to reach their own script in it, and no more.
  Keepers::Site site{.folder = fmt::format("{}/{}/runs", config.state_folder, *name),
                     .cpus = usable_cpus(),
                     .config_file = location.config_file};
  if (auto made = os::make_directories(site.folder, 0711); !made) return fail(made.error());
  auto lock = os::lock_file(site.folder + "/agent.lock");
  if (!lock) return fail({.cause = "cannot be the only agent: " + lock.error().cause});
  agent->lock_ = std::move(*lock);
  const auto boot = boot_of(site.folder);
  if (!boot) return fail(boot.error());

  const auto node = std::ranges::find(config.nodes, *name, &controller::NodeConfig::name);
  const bool is_node = node != config.nodes.end();
  if (is_node && config.uses_cgroups) {
    const bool is_delegated = !options.cgroup.empty();
    site.cgroup =
        prepare_cgroup(find_cgroup(os::read_or_empty("/proc/self/mountinfo"),
                                   os::read_or_empty("/proc/self/cgroup"), options.cgroup),
                       is_delegated);
    if (is_delegated && site.cgroup.is_version_2)
      site.keeper_cgroup = site.cgroup.child(kDaemonGroup);
  }
  const auto cpus = static_cast<std::uint32_t>(site.cpus.size());
  agent->hello_ = {*boot,
                   {cpus, usable_memory_mib()},
                   is_node ? unenforced_with(site.cgroup, node->cpus > cpus) : ""};
  if (!agent->hello_.unenforced.empty())
    controller::log("not enforced here: " + agent->hello_.unenforced);

  Agent* self = agent.get();
  agent->keepers_.emplace(loop, children, std::move(site),
                          [self](const auto& message) { self->on_keepers_word(message); });
  if (config.care.is_on) {
    const controller::Watch watch{config.care.checks, is_node && node->cpus != 0U,
                                  is_node ? node->gpus.value_or(0) : 0};
    agent->lookout_.emplace(loop, children, *agent->keepers_, *name,
                            fmt::format("{}/{}", config.state_folder, *name), watch,
                            agent->uplink_);
  }
  if (!location.is_personal()) {
    if (auto opened = agent->open_door(loop, location); !opened) return fail(opened.error());
  }
  children.capture_forked([] { return std::to_string(count_gpus()); }, kGpuCountLimit,
                          [self, &loop, &children](const std::optional<std::string>& count) {
                            if (!count)
                              controller::log("NVML did not answer, so no GPUs are offered");
                            self->hello_.hardware.gpus =
                                parse_integer<std::uint32_t>(count.value_or("")).value_or(0);
                            self->connect(loop, children);
                          });
  return agent;
}

Result<void> Agent::open_door(os::EventLoop& loop, const client::Location& location) {
  auto listener = os::make_directories(location.run_folder(), 0755).and_then([&] {
    return os::listen_at(location.agent_socket());
  });
  if (!listener) return fail(listener.error());
  const auto relay = [this](Channel channel, store::UserId user, std::string_view frame) {
    if (uplink_ && uplink_->is_open())
      return tell(controller::Relay{channel, user, std::string(frame)});
    door_->reply(channel, client::encode_reply(client::refusal(
                              {.cause = "this host's agent cannot reach the controller"},
                              /*is_passing=*/true)));
  };
  door_.emplace(loop, std::move(*listener),
                controller::Door::Handlers{
                    relay, [this](Channel channel) { tell(controller::Relay{channel}); }});
  return {};
}

void Agent::connect(os::EventLoop& loop, os::Children& children) {
  uplink_.emplace(
      loop, children, std::move(route_),
      Uplink::Handlers{
          .on_open =
              [this] {
                hello_.runs = keepers_->reports();
                if (lookout_) hello_.health = lookout_->health();
                tell(hello_);
              },
          .on_message = [this](controller::ToAgent message) { on_message(std::move(message)); },
          .on_close =
              [this] {
                if (door_) door_->drop_waiting();
              }});
}

void Agent::on_message(controller::ToAgent message) {
  std::visit(Overloaded{
                 [](controller::Ping&) {},
                 [this](controller::Relay& relay) {
                   if (door_) door_->reply(relay.channel, relay.frame);
                 },
                 [this](controller::Watch& watch) {
                   if (lookout_) lookout_->on(watch);
                 },
                 [this](controller::Recheck& recheck) {
                   if (lookout_) lookout_->on(recheck);
                 },
                 [this](controller::Start& start) {
                   const controller::RunId run = start.run;
                   keepers_->on(std::move(start));
                   if (lookout_) lookout_->after_start(run);
                 },
                 [this](controller::StopRun& stop) {
                   keepers_->on(stop);
                   if (lookout_) lookout_->after_stop(stop);
                 },
                 [this](auto& order) { keepers_->on(std::move(order)); },
             },
             message);
}

void Agent::on_keepers_word(const controller::FromAgent& message) {
  const auto* report = std::get_if<controller::Report>(&message);
  report != nullptr&& lookout_ ? lookout_->forward(*report) : tell(message);
}

void Agent::tell(const controller::FromAgent& message) {
  if (uplink_) uplink_->send(message);
}

}  // namespace muster::agent
