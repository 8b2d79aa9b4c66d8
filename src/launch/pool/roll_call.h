#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <utility>
#include <variant>
#include <vector>

#include "base/ids.h"
#include "base/units.h"
#include "launch/pool/selection.h"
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
/// spares beside them, and takes whichever are ready first. Afterwards it reports lost hosts,
/// takes their children in, and can fetch further hosts.
///
/// It does no I/O and reads no clock: the caller reports events, then calls `advance` and performs
/// the effects in order. Late and repeated events change nothing.
class RollCall {
 public:
  struct Settings {
    HostRequirement need;
    std::vector<std::optional<std::uint32_t>> capacities;  ///< Nothing where the host is to report.
    Duration timeout{};
    bool shrink = false;  ///< At the timeout, go on with whichever hosts are ready.
    std::uint32_t fan_out = 32;
    std::uint32_t call_size = 1;  ///< How many hosts one call can start.
    std::optional<HostId> local;  ///< Started by a call of its own, and as the leader's child.
    std::uint32_t seed = 1;
    Duration lost_after{};
    bool needs_one_call = false;  ///< Hosts of different calls cannot work together.
    bool parents_call = false;    ///< A host's first call may be made by its parent.
  };

  struct Callee {
    HostId host;
    ShepherdId shepherd;
  };

  struct Call {
    CallId id;
    std::optional<ShepherdId> parent;  ///< Nothing for the leader.
    std::vector<Callee> callees;
    bool is_by_parent = false;
  };
  struct HangUp {
    CallId call;
    std::optional<ShepherdId> caller;  ///< Nothing for the leader.
  };
  struct Move {
    ShepherdId shepherd;
    ShepherdId parent;
  };
  struct Dismiss {
    std::vector<ShepherdId> shepherds;
  };
  /// Asks each of these shepherds to answer the roll call again.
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
  struct RequestAnswered {
    HostId host;
    bool has_joined;
  };
  struct HostLost {
    HostId host;
  };
  /// After Complete, a shepherd that had lost its parent has become the leader's child.
  struct Rejoined {
    ShepherdId shepherd;
  };
  using Effect = std::variant<Call, HangUp, Move, Dismiss, Confirm, Complete, Failed,
                              RequestAnswered, HostLost, Rejoined>;

  explicit RollCall(Settings settings);

  void on_joined(ShepherdId id, std::uint32_t connection, std::optional<ShepherdId> parent);
  void on_checked(ShepherdId id, const std::optional<verdict::HostProblem>& problem,
                  std::uint32_t capacity, bool can_relay);
  /// After Complete, a shepherd below another gets time to join the leader. One that `fell_silent`
  /// gets longer, as it may not have noticed yet.
  void on_lost(ShepherdId id, std::uint32_t connection, bool fell_silent = false);
  void on_call_ended(CallId id, const CallFailure& failure);

  /// Before Complete: does without a host that has passed its own checks.
  void reject(HostId host, const verdict::HostProblem& problem);

  /// That says nothing against the host, since a parent may not be able to log in to it.
  void on_parents_call_ended(CallId id);

  /// After Complete: asks for a host that was not chosen. A RequestAnswered follows.
  void request_host(HostId host);

  /// Lets a host that was lost, or given up, be requested again.
  void allow_retry(HostId host);

  /// Dismisses every shepherd, and hangs up on those that have not joined.
  void shut_down();

  /// `now` is the time since the roll call began.
  [[nodiscard]] std::vector<Effect> advance(Duration now);

  /// Whether `advance` has anything to do unless there is an event.
  bool is_waiting() const;

  /// The shepherd's host. Nothing if another shepherd has replaced it, or it has not joined.
  std::optional<HostId> host_of(ShepherdId id) const;
  std::optional<ShepherdId> shepherd_of(HostId host) const;

  /// How many ranks the host can take. It is a guess until the host has reported.
  std::uint32_t capacity_of(HostId id) const {
    return at(id).capacity.value_or(usual_capacity_.value_or(1));
  }
  const verdict::HostProblem& problem_of(HostId id) const { return at(id).problem; }
  bool is_rejected(HostId id) const { return at(id).state == State::kRejected; }
  bool is_available(HostId id) const { return is_ready(at(id)) && !at(id).is_requested; }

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
    std::optional<std::uint32_t> capacity;
    State state = State::kIdle;
    Duration due{};  ///< When an idle host is to be called, or an awaited one times out.
    Duration called_at{};
    Duration checked_at{};
    ShepherdId shepherd{};
    HostId parent = kNobody;
    std::uint32_t depth = 0;
    std::vector<CallId> calls;  ///< Oldest first. A slow call may yet succeed.
    int failures = 0;
    int moves = 0;
    bool is_suspect = false;     ///< It has kept us waiting, so a spare may take its place.
    bool is_confirming = false;  ///< It has passed its checks once, and has been asked again.
    bool is_called_alone = false;
    bool is_requested = false;
    bool can_relay = false;
    std::optional<Duration> adrift_for;  ///< After Complete, how much longer it has to rejoin.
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
    std::optional<ShepherdId> caller;  ///< Nothing for the leader.
  };

  struct OpenParent {
    HostId parent;
    std::uint32_t free_places;
  };

  Host& at(HostId id) { return hosts_[number(id)]; }
  const Host& at(HostId id) const { return hosts_[number(id)]; }
  bool is_ready(const Host& host) const;
  template <class IsOut>
  Selection select(IsOut is_out, bool optimistic = false) const;
  Selection select_now() const;
  std::vector<HostId> hosts_where(bool (*test)(const Host&)) const;
  std::vector<HostId> descendants_of(HostId id) const;
  std::vector<OpenParent> open_parents(std::span<const HostId> selected) const;
  Duration timeout_for(const Host& host) const;
  Duration late_after() const;

  void note_arrival(ShepherdId id);
  void expire(HostId id);
  void fail(HostId id, const CallFailure& failure);
  void break_up(CallId id, const CallFailure& failure);
  void await_return(HostId id, Duration timeout);
  bool move_elsewhere(HostId id, HostId old_parent);
  void lose_for_good(HostId id);
  void set_children_adrift(HostId id);
  void expire_adrift(Duration passed);
  void pass_over_late_hosts();
  void gather();
  void confirm_or_complete(const std::vector<HostId>& chosen);
  ShepherdId ask_again(HostId id);
  void doubt_parent_of(const Host& late);
  void complete(const std::vector<HostId>& chosen);
  void release_all_but(std::span<const HostId> kept);
  void serve_requests();
  void call_hosts(std::span<const HostId> selected);
  void call(std::span<const HostId> hosts, HostId parent);
  void dismiss(ShepherdId id);
  void hang_up(CallId id);

  Settings settings_;
  Phase phase_ = Phase::kGathering;
  Duration now_{};
  std::optional<Duration> confirming_since_;
  bool had_adrift_ = false;  ///< At the last `advance`.
  std::vector<Host> hosts_;
  std::vector<Shepherd> shepherds_;
  std::vector<CallRecord> calls_;
  std::optional<std::uint32_t> usual_capacity_;
  Duration join_time_{};  ///< From the call to the first connection, added up over `joins_` hosts.
  int joins_ = 0;
  int calls_by_parents_ = 0;
  bool parents_can_call_ = false;  ///< One of their calls has succeeded.
  std::minstd_rand random_;
  std::vector<Effect> effects_;
};

}  // namespace muster::launch
