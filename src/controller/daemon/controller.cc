#include "controller/daemon/controller.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "base/overloaded.h"
#include "controller/daemon/last_good_config.h"
#include "controller/daemon/queue_folder.h"
#include "controller/health/alerts.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/log.h"
#include "os/network.h"
#include "os/self.h"
#include "store/queue_files.h"

namespace muster::controller {
namespace {

using Clock = std::chrono::steady_clock;
using protocol::refusal;

constexpr Duration kTick = 250ms;
constexpr Duration kStartingTime = 1min;
constexpr std::uint64_t kMostLogEntries = 100'000;

}  // namespace

Result<std::unique_ptr<Controller>> Controller::start(os::EventLoop& loop, os::Children& children,
                                                      const config::Location& location,
                                                      std::optional<Partner> partner) {
  const auto chosen = choose_config(location);
  if (!chosen) return fail(chosen.error());
  const config::Config& config = chosen->config;
  const std::string folder = config.queue_folder(location.host);
  auto store =
      make_queue_folder(location, folder)
          .and_then([&] {
            return os::make_directories(location.run_folder(),
                                        location.is_personal() ? 0700 : 0755);
          })
          .and_then([&] { return open_queue(config, folder, [&] { confirm_lock(partner); }); });
  if (!store) return fail(store.error());

  std::unique_ptr<Controller> controller(
      new Controller(loop, children, location, std::move(*store)));
  if (partner) controller->partner_.emplace(std::move(*partner));
  controller->web_auth_.emplace(folder);
  if (!location.is_personal()) {
    auto keys = controller->read_keys(config);
    if (!keys) return fail(keys.error());
    auto listener = os::listen_everywhere(config.port);
    if (!listener) return fail({listener.error().cause, fmt::format("port {}", config.port)});
    controller->web_auth_->trust(config, *keys);
    controller->links_.set_keys(std::move(*keys));
    controller->links_.listen(std::move(listener->socket));
  }
  if (auto loaded = controller->load(config); !loaded) return fail(loaded.error());
  keep_as_last_good(location, *chosen);
  if (!chosen->passed_over.empty()) {
    controller->cluster_->log({.at = os::now(),
                               .level = model::LogEntry::Level::kAlert,
                               .topic = "controller",
                               .nodes = {location.host},
                               .text = chosen->passed_over});
  }
  if (controller->partner_) {
    controller->cluster_->log({.at = os::now(),
                               .level = model::LogEntry::Level::kWarning,
                               .topic = "controller",
                               .nodes = {location.host},
                               .text = "it is the active controller"});
  }
  os::log(fmt::format("the controller has started, with {}",
                      count_of(controller->cluster_->state().count(), "job")));
  return controller;
}

Controller::Controller(os::EventLoop& loop, os::Children& children, config::Location location,
                       std::unique_ptr<store::Store> store)
    : loop_(loop),
      location_(std::move(location)),
      store_(std::move(store)),
      mailer_(loop, children, *store_),
      alerter_(loop, children, *store_),
      directory_(children,
                 [this](UserId user, const auto& user_info) { on_looked_up(user, user_info); }),
      power_switch_(
          loop, children,
          [this](const auto& command, const auto& is_on) { on_switched(command, is_on); }),
      links_(
          loop,
          {.admit = [this](const auto& host, const auto& hello) { return admit(host, hello); },
           .on_message =
               [this](const auto& host, const protocol::FromAgent& message) {
                 on_agent_message(host, message);
               },
           .on_gone = [this](const auto& host, Duration quiet) { on_agent_gone(host, quiet); },
           .on_old_release = [this](const auto& host) { cluster_->on_old_agent(host, os::now()); },
           .settings_for = [this](const auto& host) { return cluster_->settings_for(host); }}),
      output_readers_(children, location_),
      filter_runner_(loop, children),
      ticking_(loop.every(kTick, [this] { on_tick(); })),
      marking_(loop.every(5s,
                          [this] {
                            if (cluster_->state().count() != 0) store_->mark_alive();
                            static_cast<void>(check_disk_space());
                          })),
      pruning_(loop.every(1min, [this] {
        flush();
        store_->forget_payloads(os::now() + -config().keep_scripts);
        store_->shorten_log(kMostLogEntries);
        store_->end_idle_backup();
      })) {}

Result<void> Controller::load(config::Config config) {
  auto snapshot = store_->load();
  if (!snapshot) return fail(snapshot.error());
  mailer_.configure(config);
  alerter_.configure(config);
  directory_.forget();
  if (!cluster_) {
    for (store::Mail& mail : snapshot->mail) send(std::move(mail));
  }
  cluster_.emplace(std::move(config), *store_, std::move(*snapshot), os::now());
  return {};
}

Result<AgentLinks::Keys> Controller::read_keys(const config::Config& config) const {
  AgentLinks::Keys keys;
  for (const std::string& host : config.agent_hosts()) {
    auto key = config::read_key(config, host);
    if (!key) return fail(key.error());
    keys[host] = std::move(*key);
  }
  return keys;
}

Result<void> Controller::listen() {
  auto listener = os::listen_at(location_.controller_socket());
  if (!listener) return fail(listener.error());
  listener_.emplace(loop_, std::move(*listener),
                    protocol::ClientListener::Handlers{
                        .on_call =
                            [this](protocol::Channel channel, UserId user, auto frame) {
                              on_call({"", channel}, user, frame);
                            },
                        .on_gone =
                            [this](protocol::Channel channel) {
                              forget({"", channel});
                            }});
  return {};
}

Result<os::Fd> Controller::connect_own_agent() {
  return os::make_socket_pair().map([this](os::SocketPair pair) {
    links_.adopt(std::move(pair.ours), location_.host);
    return std::move(pair.theirs);
  });
}

Result<void> Controller::reload() {
  if (location_.is_personal())
    return fail({.cause = "the personal cluster has no configuration to reload"});
  const auto chosen = read_own_config(location_);
  if (!chosen) return fail(chosen.error());
  const config::Config& fresh = chosen->config;
  const config::Config old = config();
  if (fresh.port != old.port || fresh.state_folder != old.state_folder ||
      fresh.uses_cgroups != old.uses_cgroups || fresh.standby != old.standby) {
    return fail({"port, state, standby and cgroups cannot change while the cluster runs",
                 location_.config_file, "restart the daemons; jobs will run on"});
  }
  auto keys = read_keys(fresh);
  if (!keys) return fail(keys.error());
  if (auto taken = cluster_->reconfigure(fresh, os::now()); !taken) return taken;
  web_auth_->trust(fresh, *keys);
  links_.set_keys(std::move(*keys));
  for (const std::string& host : old.login_hosts) {
    if (std::ranges::count(fresh.login_hosts, host) == 0)
      links_.hang_up(host, "it must report as a node");
  }
  keep_as_last_good(location_, *chosen);
  for (const std::string& host : links_.hosts()) send_settings(host);
  mailer_.configure(fresh);
  alerter_.configure(fresh);
  directory_.forget();
  os::log("reloaded " + location_.config_file);
  flush_soon();
  return {};
}

void Controller::send_settings(const std::string& host) {
  if (!location_.is_personal()) links_.send(host, cluster_->settings_for(host));
}

/// As we start, one agent of this cluster that knows a later queue shows that ours is stale: the
/// others may simply have run nothing since. Otherwise a stray agent is only turned away, unless
/// most agents say the same.
Result<void> Controller::admit(const std::string& host, const protocol::Hello& hello) {
  const auto admitted = cluster_->admit(hello);
  if (admitted) {
    rejected_.erase(host);
    return {};
  }
  const std::string& why = admitted.error().cause;
  const bool is_first_time = rejected_.insert(host).second;
  const bool is_of_our_cluster = hello.queue.cluster == cluster_->state().cluster().id;
  const bool are_most = rejected_.size() > links_.hosts().size();
  const Error error{
      .cause = why,
      .remedy = fmt::format(
          "if that one is gone for good, remove {}/{}/runs/queue there, and restart the agent",
          config().state_folder, host)};
  if (is_of_our_cluster ? are_most || up_for_ < kStartingTime
                        : are_most && !cluster_->state().has_met_an_agent()) {
    give_up(
        {fmt::format("this is not the cluster's current queue, for the agent on {} says that {}",
                     host, why),
         store::database_in(config().queue_folder(location_.host)), store::kHowToRestore});
    return fail({.cause = "it does not have the cluster's current queue"});
  }
  if (is_first_time) {
    cluster_->log({.at = os::now(),
                   .level = model::LogEntry::Level::kAlert,
                   .topic = "controller",
                   .nodes = {host},
                   .text = "its agent is turned away, as " + error.text()});
  }
  return fail(error);
}

void Controller::give_up(Error why) {
  failure_ = std::move(why);
  loop_.stop();
}

void Controller::on_agent_message(const std::string& host, const protocol::FromAgent& message) {
  // The settings must arrive before any job.
  if (std::holds_alternative<protocol::Hello>(message)) send_settings(host);
  std::visit(Overloaded{
                 [&](const protocol::Relay& relay) {
                   relay.frame.empty() ? forget({host, relay.channel})
                                       : on_call({host, relay.channel}, relay.user, relay.frame);
                 },
                 [&](const protocol::CommandEnded& ended) {
                   std::erase_if(commands_, [&](const auto& entry) {
                     const protocol::RunCommand& call = entry.second;
                     const bool is_it = call.node == host && call.token == ended.token;
                     if (is_it) reply(entry.first, ended);
                     return is_it;
                   });
                 },
                 [&](const auto&) { cluster_->on_message(host, message, os::now()); },
             },
             message);
  flush_soon();
}

void Controller::on_agent_gone(const std::string& host, Duration quiet_for) {
  cluster_->on_disconnected(host, quiet_for, os::now());
  // The next agent there will number its clients afresh.
  const auto came_through = [&](const auto& entry) { return entry.first.host == host; };
  std::erase_if(replies_, [&](const HeldReply& reply) { return reply.session.host == host; });
  std::erase_if(waiters_, came_through);
  std::erase_if(awaiting_look_up_, came_through);
  std::erase_if(commands_, came_through);
  std::erase_if(reads_, came_through);
  std::erase_if(filtering_, came_through);
  std::erase_if(commands_, [&](const auto& entry) {
    if (entry.second.node != host) return false;
    reply(entry.first, refusal({.cause = host + " is not connected"}, /*is_temporary=*/true));
    return true;
  });
  flush_soon();
}

void Controller::on_tick() {
  up_for_ += kTick;
  links_.on_tick(kTick, config().lost_after);
  cluster_->on_tick(kTick, os::now());
  std::erase_if(commands_, [&](const auto& entry) {
    const auto admitted = cluster_->admit_command(entry.second);
    if (!admitted) reply(entry.first, refusal(admitted.error()));
    return !admitted;
  });
  const bool is_idle = cluster_->state().count() == 0 && (!listener_ || listener_->is_empty());
  idle_for_ = is_idle ? idle_for_ + kTick : 0ms;
  if (partner_) watch_isolation();
  flush_soon();
}

/// A controller that has lost the network, and not its storage, would keep the standby out for
/// ever. A new one waits longer, as the agents may still be trying the other.
void Controller::watch_isolation() {
  const Strings hosts = links_.hosts();
  const bool is_alone = std::ranges::all_of(
      hosts, [this](const std::string& host) { return short_host_name(host) == location_.host; });
  has_had_agents_ = has_had_agents_ || !is_alone;
  alone_for_ = is_alone ? alone_for_ + kTick : 0ms;
  if (!is_alone) return;
  const bool is_other_waiting = partner_->lock.is_other_waiting();
  const Duration limit =
      has_had_agents_ ? config().lost_after / 3 + 3s : 2 * config().lost_after + 30s;
  if (alone_for_ >= limit && is_other_waiting) should_yield_ = is_stopping_ = true;
}

Result<void> Controller::check_disk_space() {
  auto space = store_->check_disk_space();
  if (std::exchange(is_disk_full_, !space) == !space) return space;
  cluster_->log({.at = os::now(),
                 .level = space ? model::LogEntry::Level::kInfo : model::LogEntry::Level::kAlert,
                 .topic = "controller",
                 .nodes = {location_.host},
                 .text = space ? "the controller's disk was full, and has room again"
                               : space.error().text()});
  return space;
}

/// Nobody hears of anything unless this has shown, after the save, that we are still the writer.
void Controller::confirm_lock(const std::optional<Partner>& partner) {
  if (!partner) return;
  const auto is_ours = partner->lock.renew();
  if (is_ours == true) return;
  os::log(is_ours ? "the other controller has taken over" : is_ours.error().text());
  partner->on_replaced();
}

void Controller::on_switched(const PowerCommand& command, const Result<bool>& is_on) {
  // A node that loses power does not close its connection.
  if (is_on == false) links_.hang_up(command.node, "it is switched off");
  cluster_->on_switched(command, is_on, os::now());
  flush_soon();
}

void Controller::flush_soon() {
  if (std::exchange(is_flush_due_, true)) return;
  loop_.post([this] { flush(); });
}

/// Runs a pass at once if passes are cheap. If they are not, they get at most a fifth of our time.
void Controller::run_pass() {
  const auto began = Clock::now();
  if (next_pass_ - began > 1ms) {
    pass_timer_ = loop_.after(std::chrono::ceil<Duration>(next_pass_ - began), [this] { flush(); });
    return;
  }
  const std::size_t queued = cluster_->queue_length();
  cluster_->run_pass(os::now());
  statistics_.on_pass(cluster_->last_pass(), queued, os::now(), began);
  const auto ended = Clock::now();
  next_pass_ = ended + std::min<Clock::duration>(4 * (ended - began), 2s);
  if (cluster_->needs_pass()) flush_soon();
}

void Controller::flush() {
  is_flush_due_ = false;
  if (failure_) return;
  if (cluster_->needs_pass()) run_pass();
  store::Changes changes = cluster_->changes();
  if (!changes.empty()) add_alerts(changes, config(), os::random_hex(16));
  const auto began = Clock::now();
  const auto saved = changes.empty() ? Result<void>() : store_->save(changes);
  confirm_lock(partner_);
  if (!saved) return recover(saved.error());
  if (!changes.empty()) {
    statistics_.on_saved(changes, began);
    for (const model::LogEntry& entry : changes.log) os::log(one_line(entry));
    answer_waiters();
    cluster_->on_saved();
    for (store::Mail& mail : changes.mail) send(std::move(mail));
  }
  for (const Dispatch& dispatch : cluster_->take_outbox())
    links_.send(dispatch.node, dispatch.message);
  for (const PowerCommand& command : cluster_->take_power_commands())
    power_switch_.perform(command, config());
  for (HeldReply& held : std::exchange(replies_, {})) deliver(held.session, std::move(held.frame));
  if (is_stopping_) loop_.stop();
}

/// Goes back to what is on disk, as after a crash. The agents will report again.
void Controller::recover(const Error& error) {
  os::log("cannot save the queue: " + error.text());
  const Error refused{.cause = "the controller cannot save its queue: " + error.cause,
                      .remedy = "nothing was changed; tell an administrator"};
  for (const HeldReply& held : std::exchange(replies_, {}))
    deliver(held.session, encode_reply(refusal(refused, /*is_temporary=*/!held.is_of_new_job)));
  for (const std::string& host : links_.hosts()) links_.hang_up(host, "the queue was not saved");
  if (const auto loaded = load(config()); !loaded)
    give_up({.cause = "cannot read the queue: " + loaded.error().text()});
}

}  // namespace muster::controller
