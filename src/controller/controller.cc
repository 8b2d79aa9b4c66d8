#include "controller/controller.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/overloaded.h"
#include "controller/care/alerts.h"
#include "controller/log.h"
#include "os/files.h"
#include "os/local_socket.h"
#include "os/network.h"
#include "os/self.h"

namespace muster::controller {
namespace {

using Clock = std::chrono::steady_clock;
using client::refusal;
using client::Reply;

constexpr Duration kTick = 250ms;
constexpr std::uint64_t kMostLogEntries = 100'000;

template <class Value>
Reply as_reply(Result<Value> result) {
  return result ? Reply(std::move(*result)) : refusal(std::move(result.error()));
}

bool only_lists(const client::Call& call) {
  return std::holds_alternative<client::ListJobs>(call) ||
         std::holds_alternative<client::ListNodes>(call) ||
         std::holds_alternative<client::ListEvents>(call) ||
         std::holds_alternative<client::ListBookings>(call) ||
         std::holds_alternative<client::ReportUsage>(call) ||
         std::holds_alternative<client::ShowPlan>(call) ||
         std::holds_alternative<client::ShowHealth>(call) ||
         std::holds_alternative<client::SurveyJobs>(call) ||
         std::holds_alternative<client::Wait>(call) ||
         std::holds_alternative<client::Describe>(call) ||
         std::holds_alternative<client::Explain>(call);
}

bool depends_on_groups(const client::Call& call) {
  if (const auto* act = std::get_if<client::Act>(&call))
    return act->verb == client::Act::Verb::kRequeue;
  return std::holds_alternative<client::Change>(call) ||
         std::holds_alternative<client::Submit>(call) ||
         std::holds_alternative<client::Book>(call) ||
         std::holds_alternative<client::ListBookings>(call);
}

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

Result<Caller> Controller::identify(const Session& session, store::UserId user,
                                    const client::Call& call) const {
  const bool is_owner = number(user) == geteuid();
  if (location_.is_personal() && !is_owner)
    return not_allowed("this is another user's personal cluster");
  if (!is_owner && number(user) != 0) return Caller{user};
  if (session.host.empty() || session.host == location_.host ||
      std::ranges::count(config().admin_hosts, session.host) != 0) {
    return Caller{user, /*is_admin=*/true};
  }
  // Or one node's key would be worth all of them, for root's jobs can read the others.
  if (only_lists(call) || cluster_->runs_job_of(session.host, user)) return Caller{user};
  return not_allowed(fmt::format("an administrator's account may only look from {}", session.host),
                     "use the controller's host, or add this one to admin_hosts");
}

void Controller::on_call(const Session& session, store::UserId user, std::string_view frame) {
  idle_for_ = 0ms;
  auto call = client::decode_call(frame);
  std::optional<std::string> pass;
  if (auto* wrapped = call ? std::get_if<client::WithPass>(&*call) : nullptr) {
    pass = std::move(wrapped->secret);
    call = client::decode_call(wrapped->call);
  }
  if (!call) {
    return reply(session, refusal({.cause = "the controller cannot read this request",
                                   .remedy = "use the same release of Muster as it does"}));
  }
  const auto caller =
      pass ? web_desk_->passes().admit(*pass, *call, os::now()) : identify(session, user, *call);
  const auto result = caller ? answer(session, *caller, std::move(*call)) : refusal(caller.error());
  if (result) reply(session, *result);
}

std::optional<Reply> Controller::answer(const Session& session, const Caller& caller,
                                        client::Call call) {
  using Answer = std::optional<Reply>;
  if (depends_on_groups(call) && !location_.is_personal() && directory_.refresh(caller.user)) {
    awaiting_look_up_[session] = {caller, std::move(call)};
    return std::nullopt;
  }
  const auto not_admin = [] { return refusal({.cause = "only an administrator may do that"}); };
  return std::visit(
      Overloaded{
          [&](client::Submit& submit) -> Answer {
            const auto room = store_->check_room();
            if (!room && !cluster_->books().submission_with(caller.user, submit.token))
              return refusal(room.error());
            return as_reply(cluster_->on(caller, std::move(submit), os::now()));
          },
          [&](client::Wait& wait) { return begin_wait(session, wait); },
          [&](client::RunStep& step) { return begin_step(session, caller, std::move(step)); },
          [&](client::ReadOutput& read) { return begin_read(session, caller, read); },
          [&](client::ManagePass& manage) -> Answer {
            return as_reply(web_desk_->on(caller, manage));
          },
          [&](client::WithPass&) -> Answer { return refusal({.cause = "one pass is enough"}); },
          [&](client::Reload&) -> Answer {
            return caller.is_admin ? as_reply(reload().map([] { return client::Done{}; }))
                                   : not_admin();
          },
          [&](client::ShutDown&) -> Answer {
            is_stopping_ = is_stopping_ || caller.is_admin;
            return caller.is_admin ? Reply(client::Done{cluster_->books().count()}) : not_admin();
          },
          [&](auto& other) -> Answer { return as_reply(cluster_->on(caller, other, os::now())); },
      },
      call);
}

void Controller::on_looked_up(UserId user, const std::optional<schedule::Person>& person) {
  if (person) cluster_->on_person(*person, os::now());
  for (auto& [session, waiting] : std::exchange(awaiting_look_up_, {})) {
    if (waiting.first.user != user) {
      awaiting_look_up_[session] = std::move(waiting);
    } else if (const auto result = answer(session, waiting.first, std::move(waiting.second))) {
      reply(session, *result);
    }
  }
  flush_soon();
}

void Controller::on_switched(const PowerOrder& order, const Result<bool>& is_on) {
  // A node that loses power does not close its connection.
  if (is_on == false) links_.hang_up(order.node, "it is switched off");
  cluster_->on_switched(order, is_on, os::now());
  flush_soon();
}

std::optional<Reply> Controller::begin_wait(const Session& session, const client::Wait& call) {
  const auto ranges = cluster_->books().resolve_all(call.jobs);
  if (!ranges) return refusal(ranges.error());
  std::vector<JobId> ids;
  for (const IdRange& range : *ranges) {
    if (!cluster_->books().is_over(range.own)) ids.push_back(range.own);
  }
  if (ids.empty()) return client::Done{};
  waiters_[session] = std::move(ids);
  return std::nullopt;
}

std::optional<Reply> Controller::begin_step(const Session& session, const Caller& caller,
                                            client::RunStep call) {
  const auto run = cluster_->admit_step(caller, call);
  if (!run) return refusal(run.error());
  flush();  // The job's Start may not have gone yet.
  call.token = fmt::format("{}.{}", number(run->job), call.token);
  if (!links_.send(call.node, StartStep{*run, call})) {
    return refusal({.cause = call.node + " is not connected"}, /*is_passing=*/true);
  }
  steps_[session] = {caller,
                     {call.token, call.job, run->attempt, call.node, {call.arguments.front()}}};
  return std::nullopt;
}

std::optional<Reply> Controller::begin_read(const Session& session, const Caller& caller,
                                            const client::ReadOutput& call) {
  const auto on_read = [this, session, serial = ++last_read_](const Reply& read) {
    // By now the session's number may be another client's.
    const auto entry = reads_.find(session);
    if (entry == reads_.end() || entry->second != serial) return;
    reads_.erase(entry);
    reply(session, read);
  };
  if (const auto begun = web_desk_->read(caller, call, cluster_->books(), on_read); !begun)
    return refusal(begun.error());
  reads_[session] = last_read_;
  return std::nullopt;
}

void Controller::reply(const Session& session, const Reply& reply) {
  replies_.emplace_back(session, encode_reply(reply));
  flush_soon();
}

void Controller::deliver(const Session& session, std::string frame) {
  if (session.host.empty()) return door_->reply(session.channel, frame);
  links_.send(session.host, Relay{.channel = session.channel, .frame = std::move(frame)});
}

void Controller::forget(const Session& session) {
  waiters_.erase(session);
  awaiting_look_up_.erase(session);
  steps_.erase(session);
  reads_.erase(session);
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

void Controller::answer_waiters() {
  std::erase_if(waiters_, [&](auto& entry) {
    auto& ids = waiters_.at(entry.first);
    while (!ids.empty() && cluster_->books().is_over(ids.back())) ids.pop_back();
    if (ids.empty()) reply(entry.first, client::Done{});
    return ids.empty();
  });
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
