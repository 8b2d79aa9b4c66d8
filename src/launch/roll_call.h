#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/units.h"
#include "launch/selection.h"
#include "verdict/reports.h"

namespace muster::launch {

/// One run of ssh, srun or the like.
enum class CallId : std::uint32_t {};

/// Why a call ended before its shepherds had joined.
struct CallFailure {
  verdict::HostProblem problem;
  int max_tries = INT32_MAX;     ///< After so many failures, the host is not called again.
  std::vector<HostId> culprits;  ///< Of a call to several hosts, those that it blames.
};

/// Gathers enough healthy hosts into a tree before any rank starts. It retries silent hosts, calls
/// spares beside them, and takes whichever are ready first. Afterwards it reports lost hosts, and
/// can fetch further ones.
///
/// It does no I/O and reads no clock: the caller reports events, then calls `advance` and performs
/// the effects in order. Late and repeated events change nothing.
class RollCall {
 public:
  struct Settings {
    Need need;
    std::vector<std::optional<std::uint32_t>> rooms;  ///< Nothing where the host is to tell us.
    Duration timeout{};
    bool shrink = false;  ///< At the timeout, go on with whichever hosts are ready.
    std::uint32_t fan_out = 32;
    std::uint32_t call_size = 1;  ///< How many hosts one call can start.
    std::optional<HostId> local;  ///< Started by a call of its own, and as the leader's child.
    std::uint32_t seed = 1;
  };

  struct Seat {
    HostId host;
    ShepherdId shepherd;
  };

  struct Call {
    CallId id;
    std::optional<ShepherdId> parent;  ///< Nothing for the leader.
    std::vector<Seat> seats;
  };
  struct HangUp {
    CallId call;
  };
  struct Move {
    ShepherdId shepherd;
    ShepherdId parent;
  };
  struct Dismiss {
    std::vector<ShepherdId> shepherds;
  };
  /// Has each of them answer the roll call again.
  struct Confirm {
    std::vector<ShepherdId> shepherds;
  };
  struct Complete {
    std::vector<HostId> hosts;
    std::vector<HostId> passed_over;
  };
  struct Failed {
    std::vector<HostId> absent;  ///< Empty if all came, and have too little room.
  };
  struct Summoned {
    HostId host;
    bool came;
  };
  struct HostLost {
    HostId host;
    std::vector<HostId> cut_off;
  };
  using Effect =
      std::variant<Call, HangUp, Move, Dismiss, Confirm, Complete, Failed, Summoned, HostLost>;

  explicit RollCall(Settings settings);

  void on_joined(ShepherdId id, std::uint32_t connection, std::optional<ShepherdId> parent);
  void on_checked(ShepherdId id, const std::optional<verdict::HostProblem>& problem,
                  std::uint32_t room, bool can_relay);
  void on_lost(ShepherdId id, std::uint32_t connection);
  void on_call_ended(CallId id, const CallFailure& failure);

  /// After Complete: asks for a host that was not chosen. A Summoned follows.
  void summon(HostId host);

  /// Lets a host that was lost, or given up, be summoned again.
  void forgive(HostId host);

  /// Dismisses every shepherd, and hangs up on those that have not joined.
  void disband();

  /// `now` is the time since the roll call began.
  [[nodiscard]] std::vector<Effect> advance(Duration now);

  /// Whether `advance` has anything to do unless there is an event.
  bool is_waiting() const;

  /// Nothing unless this is the one shepherd that speaks for its host.
  std::optional<HostId> host_of(ShepherdId id) const;
  std::optional<ShepherdId> shepherd_of(HostId host) const;

  /// A guess, until the host has said.
  std::uint32_t room_of(HostId id) const { return at(id).room.value_or(usual_room_.value_or(1)); }
  const verdict::HostProblem& problem_of(HostId id) const { return at(id).problem; }
  bool is_rejected(HostId id) const { return at(id).state == State::kRejected; }
  bool is_available(HostId id) const { return is_ready(at(id)) && !at(id).is_summoned; }

  struct Progress {
    std::size_t ready = 0;
    std::size_t wanted = 0;
    std::vector<HostId> retrying;
  };
  Progress progress() const;

 private:
  static constexpr HostId kLeader{UINT32_MAX};
  static constexpr HostId kNobody{UINT32_MAX - 1};

  enum class Phase : std::uint8_t { kGathering, kComplete, kOver };
  enum class State : std::uint8_t { kIdle, kCalled, kChecking, kChecked, kRejected };

  struct Host {
    std::optional<std::uint32_t> room;
    State state = State::kIdle;
    Duration due{};  ///< When to call it if it is idle. Otherwise when our patience ends.
    Duration checked_at{};
    ShepherdId shepherd{};
    HostId parent = kNobody;
    std::uint32_t depth = 0;
    std::vector<CallId> calls;  ///< The latest last. A slow one may yet succeed.
    int failures = 0;
    int moves = 0;
    bool is_suspect = false;     ///< It has kept us waiting, so a spare may take its place.
    bool is_confirming = false;  ///< It has passed its checks once, and has been asked again.
    bool is_called_alone = false;
    bool is_summoned = false;
    bool can_relay = false;
    verdict::HostProblem problem;

    bool has_joined() const { return state == State::kChecking || state == State::kChecked; }
    bool is_awaited() const { return state == State::kCalled || state == State::kChecking; }
  };

  struct Shepherd {
    HostId host;
    CallId call;
    std::uint32_t connection = 0;  ///< The latest that we know of. 0 before the first.
    bool is_dismissed = false;
  };

  /// Slurm kills a whole step, seconds later, if one of its nodes cannot be reached. So a host is
  /// ready only when all who share its call have been heard from.
  struct CallRecord {
    std::vector<ShepherdId> shepherds;
    std::size_t unheard = 0;
    bool is_open = true;
  };

  struct Vacancy {
    HostId parent;
    std::uint32_t places;
  };

  Host& at(HostId id) { return hosts_[number(id)]; }
  const Host& at(HostId id) const { return hosts_[number(id)]; }
  bool is_ready(const Host& host) const;
  template <class IsOut>
  Selection select(IsOut is_out, bool optimistic = false) const;
  Selection select_now() const;
  std::vector<HostId> hosts_where(bool (*test)(const Host&)) const;
  std::vector<HostId> descendants_of(HostId id) const;
  std::vector<Vacancy> vacancies(std::span<const HostId> selected) const;
  Duration patience_with(const Host& host) const;

  void expire(HostId id);
  void fail(HostId id, const CallFailure& failure);
  void break_up(CallId id, const CallFailure& failure);
  void await_return(HostId id, Duration patience);
  bool move_elsewhere(HostId id, HostId old_parent);
  void lose_for_good(HostId id);
  void gather();
  void confirm_or_complete(const std::vector<HostId>& chosen);
  void complete(const std::vector<HostId>& chosen);
  void release_all_but(std::span<const HostId> kept);
  void serve_summons();
  void call_hosts(std::span<const HostId> selected);
  void call(std::span<const HostId> hosts, HostId parent);
  void dismiss(ShepherdId id);
  void hang_up(CallId id);

  Settings settings_;
  Phase phase_ = Phase::kGathering;
  Duration now_{};
  std::optional<Duration> confirming_since_;
  std::vector<Host> hosts_;
  std::vector<Shepherd> shepherds_;
  std::vector<CallRecord> calls_;
  std::optional<std::uint32_t> usual_room_;
  std::minstd_rand random_;
  std::vector<Effect> effects_;
};

}  // namespace muster::launch
