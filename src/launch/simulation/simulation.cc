#include "launch/simulation/simulation.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <numeric>
#include <random>

#include "base/overloaded.h"
#include "launch/pool/roll_call.h"
#include "shepherd/dialer.h"

namespace muster::launch {
namespace {

using shepherd::Dialer;
using Action = std::function<void()>;

constexpr std::uint32_t kRanksPerHost = 8;
constexpr Duration kLostAfter = 30s;
constexpr Duration kTimeout = 10min;
constexpr Duration kBusyTick = 20ms;
constexpr Duration kIdleTick = 100ms;

struct Machine {
  bool is_dead = false;
  bool is_silent = false;             ///< Dead, its kernel does not even refuse or close.
  std::uint32_t dies_at_callers = 0;  ///< It dies when the last of so many children dials it.
  double clock_rate = 1;
  std::uint32_t starts = 0;
};

struct Node;

/// One TCP connection, so each direction keeps its order.
struct Connection {
  Node* parent;
  Node* child;
  std::uint32_t number;
  Duration up_clear_at{};
  Duration down_clear_at{};
  bool parent_holds = true;
};

/// A shepherd, or the leader.
struct Node {
  std::optional<ShepherdId> id;
  Machine* machine;
  Dialer dialer;
  bool is_running = false;
  Node* named_parent = nullptr;
  Connection* uplink = nullptr;
  std::uint32_t connections = 0;
  std::uint32_t rounds = 0;
  std::vector<Connection*> children;
  std::map<ShepherdId, std::pair<std::uint32_t, Connection*>> routes;

  bool is_alive() const { return is_running && !machine->is_dead; }
};

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : random_(scenario.seed),
        machines_(scenario.hosts + scenario.spares),
        roll_call_({.need = {.ranks = scenario.hosts * kRanksPerHost, .hosts = scenario.hosts},
                    .capacities = std::vector(machines_.size(), std::optional(kRanksPerHost)),
                    .timeout = kTimeout,
                    .fan_out = scenario.fan_out,
                    .call_size = scenario.call_size,
                    .seed = scenario.seed,
                    .parents_call = scenario.call_size == 1}),
        parents_can_log_in_(!one_in(4)) {
    for (Machine& machine : machines_) {
      machine.is_silent = one_in(2);
      machine.clock_rate = between(50, 200) / 100.0;
    }
    choose_victims(scenario);
  }

  SimulationResult run(std::uint32_t hosts_needed) {
    advance_in(0ms);
    while (!agenda_.empty() && result_.fault.empty()) {
      const auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
    const auto started = std::ranges::count(machines_, 1U, &Machine::starts);
    if (result_.fault.empty() && started != hosts_needed) {
      result_.fault = fmt::format("{} of {} hosts started their ranks once", started, hosts_needed);
    }
    return result_;
  }

 private:
  void choose_victims(const Scenario& scenario) {
    std::vector<std::uint32_t> order(machines_.size());
    std::iota(order.begin(), order.end(), 0);
    // The first hosts are the leader's children, and so the first to be given children.
    const std::uint32_t top = std::min(scenario.fan_out, scenario.hosts);
    const std::uint32_t parents = std::min(scenario.dead / 4, top);
    std::shuffle(order.begin(), order.begin() + top, random_);
    std::shuffle(order.begin() + parents, order.end(), random_);
    for (std::uint32_t i = 0; i < scenario.dead; ++i) {
      Machine& victim = machines_.at(order.at(i));
      victim.is_dead = i >= parents;
      if (i < parents) victim.dies_at_callers = between(1, scenario.fan_out);
    }
  }

  std::uint32_t between(std::uint32_t least, std::uint32_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }
  bool one_in(std::uint32_t chances) { return between(1, chances) == 1; }
  Duration latency() { return Duration(one_in(50) ? between(20, 400) : between(0, 5)); }
  void after(Duration delay, Action action) { agenda_.emplace(now_ + delay, std::move(action)); }
  void after(const Node& node, Duration by_its_clock, Action action) {
    after(std::chrono::floor<Duration>(by_its_clock * node.machine->clock_rate), std::move(action));
  }
  void in_order(Duration& clear_at, Action action) {
    clear_at = std::max(clear_at, now_ + latency());
    after(clear_at - now_, std::move(action));
  }

  // The leader.

  void advance_in(Duration delay) {
    if (next_advance_ && *next_advance_ <= now_ + delay) return;
    next_advance_ = now_ + delay;
    after(delay, [this] {
      if (next_advance_ != now_) return;
      next_advance_.reset();
      for (const RollCall::Effect& effect : roll_call_.advance(now_)) perform(effect);
      if (roll_call_.is_waiting()) advance_in(kIdleTick);
    });
  }

  void tell_roll_call(const Action& event) {
    event();
    advance_in(kBusyTick);
    if (one_in(20)) after(latency(), [this, event] { tell_roll_call(event); });
  }

  void perform(const RollCall::Effect& effect) {
    const auto to_each = [this](const std::vector<ShepherdId>& ids, auto act) {
      for (const ShepherdId id : ids) send_down(leader_, id, [this, id, act] { act(node(id)); });
    };
    std::visit(Overloaded{
                   [&](const RollCall::Call& call) { start(call); },
                   [&](const RollCall::HangUp& hang_up) {
                     // Ending ssh does not always end what it has started.
                     for (const ShepherdId id : calls_.at(number(hang_up.call))) {
                       if (one_in(2)) leave(node(id));
                     }
                   },
                   [&](const RollCall::Move& move) {
                     to_each({move.shepherd}, [this, move](Node& moved) {
                       disconnect(moved);
                       moved.named_parent = &node(move.parent);
                       dial(moved, moved.dialer.begin(/*has_parent=*/true));
                     });
                   },
                   [&](const RollCall::Dismiss& all) {
                     to_each(all.shepherds, [this](Node& dismissed) { leave(dismissed); });
                   },
                   [&](const RollCall::Confirm& all) {
                     to_each(all.shepherds, [this](Node& asked) { answer(asked); });
                   },
                   [&](const RollCall::Complete& done) {
                     result_.took = now_;
                     for (const HostId host : done.hosts) {
                       to_each({roll_call_.shepherd_of(host).value()},
                               [](Node& chosen) { ++chosen.machine->starts; });
                     }
                   },
                   [&](const RollCall::Failed&) { result_.fault = "the roll call failed"; },
                   [&](const RollCall::HostLost& lost) {
                     // A host that is not needed may stay as a parent, but then it must be alive.
                     result_.fault =
                         fmt::format("host {} was lost after the start", number(lost.host));
                   },
                   [](const RollCall::RequestAnswered&) {},
                   [](const RollCall::Rejoined&) {},
               },
               effect);
  }

  void start(const RollCall::Call& call) {
    calls_.emplace_back();
    for (const auto& [host, id] : call.callees) {
      calls_.back().push_back(id);
      Node& born =
          nodes_.emplace_back(Node{id, &machines_[number(host)], Dialer(between(1, INT32_MAX))});
      born.named_parent = call.parent ? &node(*call.parent) : nullptr;
      if (call.is_by_parent) {
        send_down(leader_, call.parent.value(),
                  [this, &born, made = call.id] { log_in(*born.named_parent, born, made); });
      } else {
        log_in(leader_, born, call.id);
      }
    }
  }

  void log_in(Node& caller, Node& born, CallId call) {
    const auto report_end = [this, &caller, call] {
      send_up(caller, [this, &caller, call] {
        caller.id ? roll_call_.on_parents_call_ended(call)
                  : roll_call_.on_call_ended(call, {{.text = "no route"}});
      });
    };
    if (caller.id && !parents_can_log_in_) return after(100ms, report_end);
    if (born.machine->is_dead && !born.machine->is_silent) after(3s, report_end);
    after(Duration(one_in(500) ? between(5000, 20'000) : between(20, 200)), [this, &born] {
      born.is_running = true;
      dial(born, born.dialer.begin(born.named_parent != nullptr));
    });
  }

  // The tree.

  Node& node(ShepherdId id) { return nodes_.at(number(id)); }

  /// `about` is set for a Joined, from which each node on the way learns a route.
  void send_up(Node& from, Action event, const Connection* about = nullptr) {
    if (&from == &leader_) return tell_roll_call(event);
    Connection* link = from.uplink;
    if (link == nullptr || !from.is_alive()) return;
    in_order(link->up_clear_at, [this, link, about, event = std::move(event)] {
      if (!link->parent_holds || !link->parent->is_alive()) return;
      if (about != nullptr) learn_route(*link, *about);
      send_up(*link->parent, event, about);
    });
  }

  static void learn_route(Connection& through, const Connection& to) {
    auto& route = through.parent->routes[to.child->id.value()];
    if (to.number >= route.first) route = {to.number, &through};
  }

  void send_down(Node& from, ShepherdId to, Action action) {
    if (from.id == to) return action();
    const auto route = from.routes.find(to);
    if (route == from.routes.end() || !route->second.second->parent_holds) return;
    Connection* link = route->second.second;
    in_order(link->down_clear_at, [this, link, to, action = std::move(action)] {
      if (link->child->uplink == link && link->child->is_alive())
        send_down(*link->child, to, action);
    });
  }

  void parent_notices_loss(Connection& link) {
    if (!std::exchange(link.parent_holds, false)) return;
    send_up(*link.parent,
            [this, &link] { roll_call_.on_lost(link.child->id.value(), link.number); });
  }

  void child_notices_loss(Connection& link) {
    Node& child = *link.child;
    if (child.uplink != &link || !child.is_alive()) return;
    disconnect(child);
    dial(child, child.dialer.on_lost());
  }

  /// Its peers notice at once if its kernel closes the connections, and otherwise by heartbeats.
  void disconnect(Node& node) {
    const bool is_noticed = !node.machine->is_dead || !node.machine->is_silent;
    if (Connection* link = std::exchange(node.uplink, nullptr)) {
      const auto notice = [this, link] { parent_notices_loss(*link); };
      is_noticed ? in_order(link->up_clear_at, notice) : after(*link->parent, kLostAfter, notice);
    }
    for (Connection* link : std::exchange(node.children, {})) {
      link->parent_holds = false;
      const auto notice = [this, link] { child_notices_loss(*link); };
      is_noticed ? in_order(link->down_clear_at, notice) : after(*link->child, kLostAfter, notice);
    }
  }

  // A shepherd.

  void leave(Node& node) {
    node.is_running = false;
    disconnect(node);
  }

  void dial(Node& caller, Dialer::Round round) {
    const auto is_current = [&caller, serial = ++caller.rounds] {
      return caller.is_alive() && caller.rounds == serial;
    };
    after(caller, round.delay + latency(), [this, &caller, round, is_current] {
      if (!is_current()) return;
      Node& target = round.target == Dialer::Target::kParent ? *caller.named_parent : leader_;
      Machine& machine = *target.machine;
      if (machine.dies_at_callers != 0 && roll_call_.is_waiting() && is_wanted(caller) &&
          --machine.dies_at_callers == 0) {
        machine.is_dead = true;
        ++result_.dead_parents;
        disconnect(target);
      }
      if (target.is_alive()) return connect(caller, target);
      const bool refused = !machine.is_dead || !machine.is_silent;
      after(caller, refused ? latency() : round.timeout, [this, &caller, refused, is_current] {
        if (!is_current()) return;
        const auto next = caller.dialer.on_failed(refused);
        next ? dial(caller, *next) : leave(caller);
      });
    });
  }

  /// No protocol can tell of a death in the instant before the start. So a parent dies only while
  /// the roll call is still waiting for the child that dials it.
  bool is_wanted(const Node& caller) const {
    const auto host = id_at<HostId>(static_cast<std::size_t>(caller.machine - machines_.data()));
    return !roll_call_.shepherd_of(host) && number(host) < machines_.size() / 2;
  }

  void connect(Node& child, Node& parent) {
    Connection& link = connections_.emplace_back(Connection{&parent, &child, ++child.connections});
    child.uplink = &link;
    parent.children.push_back(&link);
    in_order(link.up_clear_at, [this, &link] {
      if (!link.parent_holds || !link.parent->is_alive()) return;
      learn_route(link, link);
      const ShepherdId id = link.child->id.value();
      send_up(
          *link.parent,
          [this, id, &link] { roll_call_.on_joined(id, link.number, link.parent->id); }, &link);
      send_down(*link.parent, id, [this, &link] {
        after(Duration(between(1, 50)), [this, &link] { answer(*link.child); });
      });
    });
  }

  void answer(Node& node) {
    send_up(node, [this, id = node.id.value()] {
      roll_call_.on_checked(id, std::nullopt, kRanksPerHost, /*can_relay=*/true);
    });
  }

  std::mt19937 random_;
  std::vector<Machine> machines_;
  RollCall roll_call_;
  bool parents_can_log_in_;
  Machine head_;
  Node leader_{std::nullopt, &head_, Dialer(1), /*is_running=*/true};
  std::deque<Node> nodes_;
  std::deque<Connection> connections_;
  std::vector<std::vector<ShepherdId>> calls_;
  std::multimap<Duration, Action> agenda_;
  Duration now_{};
  std::optional<Duration> next_advance_;
  SimulationResult result_;
};

}  // namespace

SimulationResult simulate_launch(const Scenario& scenario) {
  return Simulation(scenario).run(scenario.hosts);
}

}  // namespace muster::launch
