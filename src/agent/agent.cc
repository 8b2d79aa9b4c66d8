#include "agent/agent.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "agent/cgroup_tree.h"
#include "agent/devices.h"
#include "agent/hardware.h"
#include "base/overloaded.h"
#include "os/cpus.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/log.h"
#include "os/self.h"
#include "protocol/calls.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

using protocol::Channel;

constexpr Duration kDiscoveryLimit = 3min;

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

void prepare_for_jobs(NodeFacts& facts, const config::NodeConfig& node,
                      const std::string& delegated) {
  const std::string mounts = os::read_or_empty("/proc/self/mountinfo");
  const std::string own_groups = os::read_or_empty("/proc/self/cgroup");
  facts.cgroup = prepare_cgroup(
      find_cgroup(mounts, own_groups, delegated), !delegated.empty(),
      {.memory_mib = std::max(usable_memory_mib(), node.declared.memory_mib.value_or(0)),
       .processes = facts.processes_for_jobs});
  facts.keeper_groups = keeper_groups_in(mounts, own_groups, delegated);
  if (!can_deny_devices(facts.cgroup)) return facts.cgroup.devices.clear();
  facts.can_deny = [](const std::string& path) { return device_number(path).has_value(); };
}

std::string unenforced_with(const Cgroup& cgroup, bool is_overcommitted) {
  Strings gaps;
  if (cgroup.memory.empty()) gaps.emplace_back("memory limits (no cgroup)");
  if (!cgroup.memory.empty() && cgroup.pids.empty())
    gaps.emplace_back("process limits (no pids controller)");
  if (is_overcommitted) {
    gaps.emplace_back("CPU counts (more are declared than there are)");
  } else if (cgroup.cpuset.empty()) {
    gaps.emplace_back("CPU counts (set by affinity, which a job can undo)");
  }
  return join(gaps, ", ");
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::start(os::EventLoop& loop, os::Children& children,
                                            const config::Location& location,
                                            const config::Config& config, Options options) {
  const auto name = config::own_name(location, config, options.name);
  if (!name) return fail(name.error());
  std::unique_ptr<Agent> agent(new Agent);
  agent->route_ = {config.controller_hosts(), config.port, nullptr,
                   std::move(options.connect_here)};
  if (!agent->route_.connect_here) {
    const auto key = read_key(config, *name);
    if (!key) return fail(key.error());
    agent->route_.tls = std::make_unique<wire::Tls>(*key, *name);
  }

  // Each user must be able to reach their own script in it, and no more.
  const std::string folder = config.attempts_folder(*name);
  if (auto made = os::make_directories(folder, 0711); !made) return fail(made.error());
  auto lock = os::lock_file(folder + "/agent.lock");
  if (!lock) return fail({.cause = "cannot be the only agent: " + lock.error().cause});
  agent->lock_ = std::move(*lock);
  agent->memory_.emplace(folder);
  if (agent->route_.tls) agent->witness_.emplace(loop, agent->route_.tls->key(), config.port);
  const auto boot = boot_of(folder);
  if (!boot) return fail(boot.error());

  const auto node = std::ranges::find(config.nodes, *name, &config::NodeConfig::name);
  const bool is_node = node != config.nodes.end();
  NodeFacts facts{.config_file = location.config_file, .processes_for_jobs = usable_processes()};
  if (is_node && config.uses_cgroups) prepare_for_jobs(facts, *node, options.cgroup);
  const std::size_t cpus = os::allowed_cpus().size();
  agent->hello_ = {*boot,
                   {.memory_mib = usable_memory_mib(), .tmp_mib = tmp_mib()},
                   is_node ? unenforced_with(facts.cgroup, node->declared.cpus > cpus) : ""};
  agent->denies_devices_ = !facts.cgroup.devices.empty();

  Agent* self = agent.get();
  agent->keepers_.emplace(loop, children, folder, std::move(facts),
                          [self](const auto& message) { self->on_keeper_message(message); });
  if (config.health.is_on) {
    const protocol::Watch watch{
        config.health.checks, is_node && node->declared.cpus != 0U,
        is_node ? static_cast<std::uint32_t>(node->declared.gpus.value_or(0)) : 0};
    agent->reporter_.emplace(loop, children, *agent->keepers_, *name,
                             fmt::format("{}/{}", config.state_folder, *name), watch,
                             agent->uplink_);
  }
  if (!location.is_personal()) {
    if (auto opened = agent->listen(loop, location); !opened) return fail(opened.error());
  }
  children.capture_forked(
      [] { return wire::encode(find_hardware()); }, kDiscoveryLimit,
      [self, &loop, &children](const std::optional<std::string>& found) {
        self->offer(
            wire::decode<resource::Hardware>(found.value_or("")).value_or(resource::Hardware{}));
        self->connect(loop, children);
      });
  return agent;
}

void Agent::offer(resource::Hardware found) {
  hello_.hardware.cpus = found.topology.cpu_count();
  hello_.hardware.gpus = found.gpus.size();
  hello_.geometry = found.topology.geometry();
  for (const resource::Gpu& gpu : found.gpus) hello_.gpu_types.push_back(gpu.type);
  if (!found.gpus.empty() && !denies_devices_) {
    hello_.unenforced += hello_.unenforced.empty() ? "" : ", ";
    hello_.unenforced += "GPU counts (set by variables, which a job can undo)";
  }
  if (!hello_.unenforced.empty()) os::log("not enforced here: " + hello_.unenforced);
  keepers_->set_hardware(std::move(found));
}

Result<void> Agent::listen(os::EventLoop& loop, const config::Location& location) {
  auto listener = os::make_directories(location.run_folder(), 0755).and_then([&] {
    return os::listen_at(location.agent_socket());
  });
  if (!listener) return fail(listener.error());
  const auto relay = [this](Channel channel, UserId user, std::string_view frame) {
    if (uplink_ && uplink_->is_open())
      return tell(protocol::Relay{channel, user, std::string(frame)});
    listener_->reply(channel, protocol::encode_reply(protocol::refusal(
                                  {.cause = "this host's agent cannot reach the controller"},
                                  /*is_temporary=*/true)));
  };
  listener_.emplace(loop, std::move(*listener),
                    protocol::ClientListener::Handlers{
                        relay, [this](Channel channel) { tell(protocol::Relay{channel}); }});
  return {};
}

void Agent::connect(os::EventLoop& loop, os::Children& children) {
  uplink_.emplace(
      loop, children, std::move(route_),
      Uplink::Handlers{
          .on_open =
              [this] {
                terms_ = 0;
                refresh_hello();
                tell(hello_);
              },
          .on_message = [this](protocol::ToAgent message) { on_message(std::move(message)); },
          .on_close =
              [this] {
                if (listener_) listener_->drop_waiting();
              }});
}

void Agent::refresh_hello() {
  hello_.attempts = keepers_->reports();
  if (reporter_) hello_.health = reporter_->health();
  if (witness_) hello_.witness_addresses = witness_->addresses();
  hello_.sent = os::since_boot();
  hello_.queue = memory_->queue();
}

void Agent::send_heartbeat() {
  tell(protocol::Heartbeat{os::since_boot(), keepers_->all_take_leases() ? terms_ : 0,
                           present_load()});
}

void Agent::on_lease(const protocol::Lease& lease) {
  keepers_->on(lease);
  memory_->note(lease.queue);
  if (std::exchange(terms_, lease.terms) != lease.terms) send_heartbeat();
}

void Agent::on_forget(const protocol::Forget& forget) {
  if (const auto past = keepers_->as_past(forget.id)) memory_->note(*past);
  keepers_->on(forget);
}

void Agent::recollect() {
  refresh_hello();
  tell(protocol::Recollection{hello_, keepers_->starts(), memory_->past()});
}

void Agent::on_message(protocol::ToAgent message) {
  std::visit(Overloaded{
                 [](protocol::Welcome&) {},  // These three are for the uplink.
                 [](protocol::Rejected&) {},
                 [](protocol::Unsupported&) {},
                 [this](protocol::Ping&) { send_heartbeat(); },
                 [this](protocol::Lease& lease) { on_lease(lease); },
                 [this](protocol::Forget& forget) { on_forget(forget); },
                 [this](protocol::Recall&) { recollect(); },
                 [this](protocol::Inquiry& inquiry) {
                   if (witness_) tell(witness_->testify(inquiry));
                 },
                 [this](protocol::Relay& relay) {
                   if (listener_) listener_->reply(relay.channel, relay.frame);
                 },
                 [this](protocol::Watch& watch) {
                   if (reporter_) reporter_->on(watch);
                 },
                 [this](protocol::Recheck& recheck) {
                   if (reporter_) reporter_->on(recheck);
                 },
                 [this](protocol::StartAttempt& start) {
                   keepers_->on(std::move(start));
                   if (reporter_) reporter_->after_start();
                 },
                 [this](protocol::StopAttempt& stop) {
                   keepers_->on(stop);
                   if (reporter_) reporter_->after_stop(stop);
                 },
                 [this](auto& other) { keepers_->on(std::move(other)); },
             },
             message);
}

void Agent::on_keeper_message(const protocol::FromAgent& message) {
  const auto* report = std::get_if<protocol::Report>(&message);
  report != nullptr&& reporter_ ? reporter_->forward(*report) : tell(message);
}

void Agent::tell(const protocol::FromAgent& message) {
  if (uplink_) uplink_->send(message);
}

}  // namespace muster::agent
