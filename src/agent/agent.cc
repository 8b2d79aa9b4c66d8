#include "agent/agent.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <iterator>

#include "agent/cgroup_tree.h"
#include "agent/checkpoint/criu.h"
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

std::uint64_t memory_for_jobs_mib(const protocol::HostSettings& settings) {
  return std::max(usable_memory_mib(), settings.declared.memory_mib.value_or(0));
}

NodeFacts prepare_for_jobs(const protocol::HostSettings& settings, const std::string& delegated) {
  const std::string mounts = os::read_or_empty("/proc/self/mountinfo");
  const std::string own_groups = os::read_or_empty("/proc/self/cgroup");
  NodeFacts facts;
  facts.cgroup = prepare_cgroup(
      find_cgroup(mounts, own_groups, delegated), !delegated.empty(),
      {.memory_mib = memory_for_jobs_mib(settings), .processes = usable_processes()});
  facts.keeper_groups = keeper_groups_in(mounts, own_groups, delegated);
  if (can_deny_devices(facts.cgroup)) {
    facts.can_deny = [](const std::string& path) { return device_number(path).has_value(); };
  } else {
    facts.cgroup.devices.clear();
  }
  return facts;
}

bool wants_cgroups(const protocol::HostSettings& settings) {
  return settings.is_node && settings.uses_cgroups;
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::start(os::EventLoop& loop, os::Children& children,
                                            const config::Location& location,
                                            config::HostConfig host, Options options) {
  std::unique_ptr<Agent> agent(new Agent(loop, children, std::move(host), options.cgroup));
  const std::string& name = agent->host_.name;
  const config::Config& own = agent->host_.own;
  agent->route_ = {agent->controllers(), own.port, nullptr, std::move(options.connect_here)};
  if (!agent->route_.connect_here) {
    const auto key = read_key(own, name);
    if (!key) return fail(key.error());
    agent->route_.tls = std::make_unique<wire::Tls>(*key, name);
  }

  // Each user must be able to reach their own script in it, and no more.
  const std::string folder = own.attempts_folder(name);
  if (auto made = os::make_directories(folder, 0711); !made) return fail(made.error());
  auto lock = os::lock_file(folder + "/agent.lock");
  if (!lock) return fail({.cause = "cannot be the only agent: " + lock.error().cause});
  agent->lock_ = std::move(*lock);
  agent->memory_.emplace(folder);
  if (agent->route_.tls) agent->witness_.emplace(loop, agent->route_.tls->key(), own.port);
  const auto boot = boot_of(folder);
  if (!boot) return fail(boot.error());
  agent->hello_ = {*boot, {.memory_mib = usable_memory_mib(), .tmp_mib = tmp_mib()}};

  Agent* self = agent.get();
  agent->keepers_.emplace(
      loop, children, folder,
      NodeFacts{.config_file = location.config_file, .processes_for_jobs = usable_processes()},
      [self](const auto& message) { self->on_keeper_message(message); });
  if (agent->host_.settings) agent->apply_settings();
  if (!location.is_personal()) {
    agent->store_.emplace(loop, children, location, agent->host_,
                          [self](protocol::ConfigCopy copy) { self->tell(copy); });
    if (auto opened = agent->listen(location); !opened) return fail(opened.error());
  }
  children.capture_forked(
      [] { return wire::encode(find_hardware()); }, kDiscoveryLimit,
      [self](const std::optional<std::string>& found) {
        self->offer(
            wire::decode<resource::Hardware>(found.value_or("")).value_or(resource::Hardware{}));
        self->offer_checkpoints();
      });
  return agent;
}

/// Those of this host's own file are always among them, so that an edit there can mend a wrong one.
Strings Agent::controllers() const {
  Strings all = host_.own.controller_hosts();
  if (host_.settings) std::ranges::copy(host_.settings->controllers, std::back_inserter(all));
  drop_repeats(all);
  return all;
}

void Agent::apply_settings() {
  const protocol::HostSettings& settings = *host_.settings;
  if (wants_cgroups(settings) && !prepared_) prepared_ = prepare_for_jobs(settings, delegated_);
  if (prepared_) renew_memory_cap(prepared_->cgroup, memory_for_jobs_mib(settings));
  keepers_->set_cgroups(wants_cgroups(settings) ? *prepared_ : NodeFacts{});
  // Later changes to the checks come as a Watch.
  if (settings.checks && !reporter_) {
    reporter_.emplace(loop_, children_, *keepers_, host_.name, host_.folder(),
                      protocol::Watch{*settings.checks, settings.runs_jobs(), settings.gpus()},
                      uplink_);
  }
}

void Agent::on_settings(protocol::HostSettings settings) {
  if (!store_) return;
  host_.settings = std::move(settings);
  apply_settings();
  uplink_->set_controllers(controllers());
  if (!has_greeted_) {
    greet();
  } else if (unenforced() != hello_.unenforced) {
    uplink_->reconnect("what this node enforces has changed");
  }
  store_->on_received();
}

std::string Agent::unenforced() const {
  const protocol::HostSettings& settings = *host_.settings;
  if (!settings.is_node) return "";
  const Cgroup cgroup = wants_cgroups(settings) ? prepared_->cgroup : Cgroup{};
  Strings gaps;
  if (cgroup.memory.empty()) gaps.emplace_back("memory limits (no cgroup)");
  if (!cgroup.memory.empty() && cgroup.pids.empty())
    gaps.emplace_back("process limits (no pids controller)");
  if (settings.declared.cpus > os::allowed_cpus().size()) {
    gaps.emplace_back("CPU counts (more are declared than there are)");
  } else if (cgroup.cpuset.empty()) {
    gaps.emplace_back("CPU counts (set by affinity, which a job can undo)");
  }
  if (hello_.hardware.gpus != 0 && cgroup.devices.empty())
    gaps.emplace_back("GPU counts (set by variables, which a job can undo)");
  return join(gaps, ", ");
}

void Agent::offer(resource::Hardware found) {
  hello_.hardware.cpus = found.topology.cpu_count();
  hello_.hardware.gpus = found.gpus.size();
  hello_.geometry = found.topology.geometry();
  for (const resource::Gpu& gpu : found.gpus) hello_.gpu_types.push_back(gpu.type);
  keepers_->set_hardware(std::move(found));
}

void Agent::offer_checkpoints() {
  children_.capture_forked([] { return checkpoint::check_node().value_or(""); }, kDiscoveryLimit,
                           [this](const std::optional<std::string>& found) {
                             hello_.instruction_set = found.value_or("");
                             if (hello_.instruction_set.empty())
                               std::erase(hello_.capabilities, protocol::kCheckpointCapability);
                             connect();
                           });
}

Result<void> Agent::listen(const config::Location& location) {
  auto listener = os::make_directories(location.run_folder(), 0755).and_then([&] {
    return os::listen_at(location.agent_socket());
  });
  if (!listener) return fail(listener.error());
  const auto relay = [this](Channel channel, UserId user, std::string_view frame) {
    if (has_greeted_) return tell(protocol::Relay{channel, user, std::string(frame)});
    listener_->reply(channel, protocol::encode_reply(protocol::refusal(
                                  {.cause = "this host's agent cannot reach the controller"},
                                  /*is_temporary=*/true)));
  };
  listener_.emplace(loop_, std::move(*listener),
                    protocol::ClientListener::Handlers{
                        relay, [this](Channel channel) { tell(protocol::Relay{channel}); }});
  return {};
}

void Agent::connect() {
  if (!host_.settings) os::log("asking the controller for this host's settings");
  uplink_.emplace(
      loop_, children_, std::move(route_),
      Uplink::Handlers{
          .on_open = [this] { host_.settings ? greet() : uplink_->send(protocol::AskSettings{}); },
          .on_message = [this](protocol::ToAgent message) { on_message(std::move(message)); },
          .on_close =
              [this] {
                has_greeted_ = false;
                if (listener_) listener_->drop_waiting();
              }});
}

void Agent::greet() {
  const std::string gaps = unenforced();
  if (std::exchange(hello_.unenforced, gaps) != gaps && !gaps.empty())
    os::log("not enforced here: " + gaps);
  terms_ = 0;
  has_greeted_ = true;
  refresh_hello();
  tell(hello_);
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
                 [this](protocol::HostSettings& settings) { on_settings(std::move(settings)); },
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
  if (has_greeted_) uplink_->send(message);
}

}  // namespace muster::agent
