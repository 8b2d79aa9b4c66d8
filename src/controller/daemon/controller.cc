#include "controller/daemon/controller.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/overloaded.h"
#include "controller/care/alerts.h"
#include "controller/daemon/log.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/self.h"

namespace muster::controller {
namespace {

using Clock = std::chrono::steady_clock;
using client::refusal;

constexpr Duration kTick = 250ms;
constexpr std::uint64_t kMostLogEntries = 100'000;

}  // namespace

Result<std::unique_ptr<Controller>> Controller::start(os::EventLoop& loop, os::Children& children,
                                                      const client::Location& location) {
  auto config = load_config(location);
  if (!config) return fail(config.error());
  const std::string folder = fmt::format("{}/{}", config->state_folder, location.host);
  const mode_t mode = location.is_personal() ? 0700 : 0755;
  auto store = os::make_directories(folder, mode)
                   .and_then([&] { return os::make_directories(location.run_folder(), mode); })
                   .and_then([&] { return store::Store::open(folder); });
  if (!store) return fail(store.error());

  std::unique_ptr<Controller> controller(
      new Controller(loop, children, location, std::move(*store)));
  controller->web_desk_.emplace(children, location, folder);
  if (!location.is_personal()) {
    auto keys = controller->read_keys(*config);
    if (!keys) return fail(keys.error());
    auto listener = os::listen_everywhere(config->port);
    if (!listener) return fail({listener.error().cause, fmt::format("port {}", config->port)});
    controller->web_desk_->trust(*config, *keys);
    controller->links_.set_keys(std::move(*keys));
    controller->links_.listen(std::move(listener->socket));
  }
  if (auto loaded = controller->load(std::move(*config)); !loaded) return fail(loaded.error());
  log(fmt::format("the controller has started, with {}",
                  count_of(controller->cluster_->books().count(), "job")));
  return controller;
}

Controller::Controller(os::EventLoop& loop, os::Children& children, client::Location location,
                       std::unique_ptr<store::Store> store)
    : loop_(loop),
      location_(std::move(location)),
      store_(std::move(store)),
      mailer_(loop, children, *store_),
      alerter_(loop, children, *store_),
      directory_(children, [this](UserId user, const auto& person) { on_looked_up(user, person); }),
      power_switch_(loop, children,
                    [this](const auto& order, const auto& is_on) { on_switched(order, is_on); }),
      links_(loop,
             {.on_message = [this](const auto& host,
                                   const FromAgent& message) { on_agent_message(host, message); },
              .on_gone = [this](const auto& host, Duration quiet) { on_agent_gone(host, quiet); }}),
      ticking_(loop.every(kTick, [this] { on_tick(); })),
      pruning_(loop.every(1min, [this] {
        flush();
        store_->forget_payloads(os::now() + -config().keep_scripts);
        store_->shorten_log(kMostLogEntries);
      })) {}

Result<void> Controller::load(Config config) {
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

Result<AgentLinks::Keys> Controller::read_keys(const Config& config) const {
  AgentLinks::Keys keys;
  for (const std::string& host : config.agent_hosts()) {
    auto key = read_key(config, host);
    if (!key) return fail(key.error());
    keys[host] = std::move(*key);
  }
  return keys;
}

Result<void> Controller::open_door() {
  auto listener = os::listen_at(location_.controller_socket());
  if (!listener) return fail(listener.error());
  door_.emplace(loop_, std::move(*listener),
                Door::Handlers{.on_call =
                                   [this](Channel channel, store::UserId user, auto frame) {
                                     on_call({"", channel}, user, frame);
                                   },
                               .on_gone =
                                   [this](Channel channel) {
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
  const auto fresh = load_config(location_);
  if (!fresh) return fail(fresh.error());
  const Config old = config();
  if (fresh->port != old.port || fresh->state_folder != old.state_folder ||
      fresh->uses_cgroups != old.uses_cgroups) {
    return fail({"port, state and cgroups cannot change while the cluster runs",
                 location_.config_file, "restart the daemons; jobs will run on"});
  }
  auto keys = read_keys(*fresh);
  if (!keys) return fail(keys.error());
  if (auto taken = cluster_->reconfigure(*fresh, os::now()); !taken) return taken;
  web_desk_->trust(*fresh, *keys);
  links_.set_keys(std::move(*keys));
  for (const std::string& host : old.login_hosts) {
    if (std::ranges::count(fresh->login_hosts, host) == 0)
      links_.hang_up(host, "it must report as a node");
  }
  mailer_.configure(*fresh);
  alerter_.configure(*fresh);
  directory_.forget();
  log("reloaded " + location_.config_file);
  flush_soon();
  return {};
}

void Controller::on_agent_message(const std::string& host, const FromAgent& message) {
  std::visit(
      Overloaded{
          [&](const Hello& hello) { cluster_->on_hello(host, hello, os::now()); },
          [&](const Report& report) { cluster_->on_report(host, report, os::now()); },
          [&](const Relay& relay) {
            relay.frame.empty() ? forget({host, relay.channel})
                                : on_call({host, relay.channel}, relay.user, relay.frame);
          },
          [&](const client::StepEnded& ended) {
            std::erase_if(steps_, [&](const auto& entry) {
              const client::RunStep& call = entry.second.call;
              const bool is_it = call.node == host && call.token == ended.token;
              if (is_it) reply(entry.first, ended);
              return is_it;
            });
          },
          [&](const Health& health) { cluster_->on_health(host, health, os::now()); },
          [&](const PaceFailed& failed) { cluster_->on_pace_failed(host, failed, os::now()); },
          [](const Heartbeat&) {},
      },
      message);
  flush_soon();
}

void Controller::on_agent_gone(const std::string& host, Duration quiet_for) {
  cluster_->on_disconnected(host, quiet_for, os::now());
  // The next agent there will number its clients afresh.
  const auto came_through = [&](const auto& entry) { return entry.first.host == host; };
  std::erase_if(replies_, came_through);
  std::erase_if(waiters_, came_through);
  std::erase_if(awaiting_look_up_, came_through);
  std::erase_if(steps_, came_through);
  std::erase_if(reads_, came_through);
  std::erase_if(steps_, [&](const auto& entry) {
    if (entry.second.call.node != host) return false;
    reply(entry.first, refusal({.cause = host + " is not connected"}, /*is_passing=*/true));
    return true;
  });
  flush_soon();
}

void Controller::on_tick() {
  links_.on_tick(kTick, config().lost_after);
  cluster_->on_tick(kTick, os::now());
  std::erase_if(steps_, [&](const auto& entry) {
    const auto run = cluster_->admit_step(entry.second.caller, entry.second.call);
    if (!run) reply(entry.first, refusal(run.error()));
    return !run;
  });
  const bool is_idle = cluster_->books().count() == 0 && (!door_ || door_->is_empty());
  idle_for_ = is_idle ? idle_for_ + kTick : 0ms;
  flush_soon();
}

void Controller::on_switched(const PowerOrder& order, const Result<bool>& is_on) {
  // A node that loses power does not close its connection.
  if (is_on == false) links_.hang_up(order.node, "it is switched off");
  cluster_->on_switched(order, is_on, os::now());
  flush_soon();
}

void Controller::flush_soon() {
  if (std::exchange(is_flush_due_, true)) return;
  loop_.post([this] { flush(); });
}

/// At once if passes are cheap. If they are not, they get at most a fifth of our time.
void Controller::run_pass() {
  const auto began = Clock::now();
  if (next_pass_ - began > 1ms) {
    pass_timer_ = loop_.after(std::chrono::ceil<Duration>(next_pass_ - began), [this] { flush(); });
    return;
  }
  cluster_->run_pass(os::now());
  const auto ended = Clock::now();
  next_pass_ = ended + std::min<Clock::duration>(4 * (ended - began), 2s);
  if (cluster_->needs_pass()) flush_soon();
}

void Controller::flush() {
  is_flush_due_ = false;
  if (cluster_->needs_pass()) run_pass();
  store::Changes changes = cluster_->changes();
  if (!changes.empty()) {
    add_alerts(changes, config(), os::random_hex(16));
    if (const auto saved = store_->save(changes); !saved) return recover(saved.error());
    for (const store::LogEntry& entry : changes.log) log(one_line(entry));
    answer_waiters();
    cluster_->on_saved();
    for (store::Mail& mail : changes.mail) send(std::move(mail));
  }
  for (const Dispatch& dispatch : cluster_->take_outbox())
    links_.send(dispatch.node, dispatch.message);
  for (const PowerOrder& order : cluster_->take_power_orders())
    power_switch_.perform(order, config());
  for (auto& [session, frame] : std::exchange(replies_, {})) deliver(session, std::move(frame));
  if (is_stopping_) loop_.stop();
}

/// Goes back to what is on disk, as after a crash. The agents will report again.
void Controller::recover(const Error& error) {
  log("cannot save the queue: " + error.text());
  const Error refused{.cause = "the controller cannot save its queue: " + error.cause,
                      .remedy = "nothing was changed; tell an administrator"};
  for (const auto& [session, unsent] : std::exchange(replies_, {})) {
    const bool is_new_job =
        std::holds_alternative<client::Submitted>(*client::decode_reply(unsent));
    deliver(session, encode_reply(refusal(refused, /*is_passing=*/!is_new_job)));
  }
  for (const std::string& host : links_.hosts()) links_.hang_up(host, "the queue was not saved");
  if (const auto loaded = load(config()); !loaded) {
    log("cannot read the queue: " + loaded.error().text());
    has_failed_ = true;
    loop_.stop();
  }
}

}  // namespace muster::controller
