#pragma once

#include <deque>
#include <random>

#include "protocol/agent_messages.h"
#include "protocol/lease.h"

namespace muster::controller::simulation {

inline constexpr std::uint32_t kCpus = 2;

inline int true_exit_code(JobId id) { return number(id) % 5 == 0 ? 3 : 0; }

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}
  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(random_() % end); }
  std::uint32_t up_to(std::size_t most) { return 1 + below(most); }
  bool one_in(unsigned n) { return below(n) == 0; }

 private:
  std::mt19937 random_;
};

/// For tests: what an agent and its keepers do, as the protocol has it. The leases and the witness
/// are the real ones.
struct Node {
  enum class Agent : std::uint8_t { kRunning, kStopped, kDead };

  struct Keeper {
    protocol::StartAttempt start;
    protocol::Report report;
    protocol::LeaseHolder lease;
    std::uint32_t work_left = 0;
    bool is_alive = true;
    bool is_stopping = false;
    bool is_running() const { return report.is_ready && !report.outcome; }
  };

  Duration clock(Duration real) const { return offset + real * thousandths / 1000; }

  protocol::Hello hello(Duration real) const {
    protocol::Hello hello{.boot = std::to_string(boot),
                          .hardware = {kCpus, 100, 0},
                          .sent = clock(real),
                          .witness_addresses = {{name}},
                          .queue = queue};
    for (const auto& [id, keeper] : keepers)
      hello.attempts.emplace_back(keeper.report).is_fenced = is_frozen(keeper, real);
    return hello;
  }

  void tell(protocol::FromAgent message) {
    if (is_linked && agent != Agent::kDead) up.push_back(std::move(message));
  }

  void end(Keeper& keeper, protocol::Outcome outcome) {
    keeper.report.outcome = std::move(outcome);
    tell(keeper.report);
  }

  void stop(Keeper& keeper) {
    const bool has_script = keeper.start.position == 0 && keeper.report.is_ready;
    end(keeper, {.status = has_script ? std::optional(ExitStatus{.signal = 15}) : std::nullopt,
                 .was_stopped = true});
  }

  void start_agent(Dice& dice) {
    agent = Agent::kRunning;
    witness = protocol::WitnessRecord(std::uint64_t{dice.below(UINT32_MAX)} << 16);
    lease.reset();
  }

  void lose_power(Dice& dice) {
    ++boot;
    agent = Agent::kDead;
    offset += 1h;
    std::erase_if(keepers, [&](const auto& entry) {
      const bool is_lost = !entry.second.report.outcome && dice.one_in(2);
      if (is_lost) unrecorded.insert(entry.first.job);
      return is_lost;
    });
    for (auto& [id, keeper] : keepers) {
      keeper.is_alive = false;
      if (!keeper.report.outcome)
        keeper.report.outcome = {.kind = protocol::Outcome::Kind::kVanished};
    }
  }

  void obey(const protocol::ToAgent& message, Duration real, Dice& dice) {
    using namespace protocol;
    if (const auto* start = std::get_if<StartAttempt>(&message)) on(*start, dice);
    if (const auto* stop = std::get_if<StopAttempt>(&message)) on(*stop, real);
    if (const auto* forget = std::get_if<Forget>(&message)) on(*forget);
    if (const auto* inquiry = std::get_if<Inquiry>(&message)) tell(witness.testify(*inquiry));
    if (std::holds_alternative<Ping>(message)) tell(Heartbeat{clock(real), terms});
    if (const auto* granted = std::get_if<Lease>(&message)) {
      lease = *granted;
      queue = granted->queue;
      for (auto& [id, keeper] : keepers) keeper.lease.on(*granted);
      if (std::exchange(terms, granted->terms) != terms) tell(Heartbeat{clock(real), terms});
    }
    if (std::holds_alternative<Recall>(message)) {
      Recollection recollection{.hello = hello(real), .past = past};
      for (const auto& [id, keeper] : keepers) recollection.held.push_back(keeper.start);
      tell(std::move(recollection));
    }
  }

  void on(const protocol::StartAttempt& start, Dice& dice) {
    if (keepers.contains(start.id)) return;
    Keeper keeper{start,
                  {start.id},
                  protocol::LeaseHolder(dice.below(UINT32_MAX)),
                  dice.up_to(dice.one_in(3) ? 60 : 10)};
    if (lease) keeper.lease.on(*lease);
    keepers.emplace(start.id, std::move(keeper));
  }

  void on(const protocol::StopAttempt& told, Duration real) {
    const auto found = keepers.find(told.id);
    if (found == keepers.end())
      return tell(protocol::Report{told.id, false, protocol::Outcome{.was_stopped = true}});
    Keeper& keeper = found->second;
    keeper.is_stopping = true;
    if (!keeper.report.outcome && (told.is_stale || is_frozen(keeper, real))) stop(keeper);
  }

  void on(const protocol::Forget& forget) {
    const auto found = keepers.find(forget.id);
    if (found == keepers.end() || !found->second.report.outcome) return;
    const Keeper& keeper = found->second;
    if (const auto ended = as_past(keeper.start, *keeper.report.outcome)) past.push_back(*ended);
    keepers.erase(found);
  }

  bool is_frozen(const Keeper& keeper, Duration real) const {
    return (keeper.start.spec.requeue || !keeper.report.is_ready) &&
           !keeper.lease.holds(clock(real));
  }

  std::string name;
  Duration offset{};
  std::int64_t thousandths = 1000;  ///< Of a true second, in one of its own.
  int boot = 0;
  Agent agent = Agent::kRunning;
  std::map<protocol::AttemptId, Keeper> keepers;
  protocol::WitnessRecord witness{0};
  std::optional<protocol::Lease> lease;
  std::uint32_t terms = 0;
  protocol::QueueIdentity queue;
  std::vector<protocol::PastAttempt> past;
  std::set<JobId> unrecorded;  ///< Their files had not reached the disk when the power failed.

  // Its connection to the controller. Each end gives it up by its own clock.
  bool is_linked = false;
  bool is_known_to_controller = false;
  Duration quiet_for{};
  Duration unheard_for{};
  std::deque<protocol::FromAgent> up;
  std::deque<protocol::ToAgent> down;
};

}  // namespace muster::controller::simulation
