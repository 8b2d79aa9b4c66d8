// The roll call's record of each host, and how events change it. roll_call.cc has its decisions.
#include <algorithm>

#include "launch/pool/roll_call.h"

namespace muster::launch {
namespace {

constexpr Duration kFirstRetryDelay = 250ms;
constexpr Duration kLongestRetryDelay = 10s;

/// A shepherd whose connection merely broke is back within this time.
constexpr Duration kTimeToRedial = 1s;

/// From when a shepherd notices that its parent is lost until it has reached the leader.
constexpr Duration kTimeToRejoin = 5s;

/// A host that cannot reach its parents after so many tries stays with the leader.
constexpr int kMaxMoves = 2;

verdict::HostProblem silence(std::string text) {
  return {verdict::Cause::kLaunchConnect, std::move(text)};
}

}  // namespace

void RollCall::note_arrival(ShepherdId id) {
  const Shepherd& shepherd = shepherds_[number(id)];
  CallRecord& call = calls_[number(shepherd.call)];
  --call.unheard;
  parents_can_call_ = parents_can_call_ || call.caller;
  if (const Host& host = at(shepherd.host); !host.is_suspect && shepherd.host != settings_.local) {
    join_time_ += now_ - host.called_at;
    ++joins_;
  }
}

void RollCall::on_joined(ShepherdId id, std::uint32_t connection,
                         std::optional<ShepherdId> parent) {
  if (number(id) >= shepherds_.size()) return;
  Shepherd& shepherd = shepherds_[number(id)];
  if (connection <= shepherd.connection) return;
  if (std::exchange(shepherd.connection, connection) == 0) note_arrival(id);

  const HostId host_id = shepherd.host;
  Host& host = at(host_id);
  const bool is_back = host.has_joined() && host.shepherd == id;
  if (is_back && phase_ == Phase::kComplete && !host.is_requested) {
    // Only a shepherd that was reached through others has kept what it must send again.
    if (!parent && (host.adrift_for || host.parent != kLeader)) {
      set_children_adrift(host_id);
      host.parent = kLeader;
      host.depth = 1;
      host.adrift_for.reset();
      effects_.emplace_back(Rejoined{id});
      return;
    }
    lose_for_good(host_id);
  }
  const bool is_wanted = phase_ == Phase::kGathering || host.is_requested;
  if (!is_wanted || shepherd.is_dismissed || host.state == State::kRejected ||
      (host.has_joined() && !is_back)) {
    return dismiss(id);
  }

  if (is_back) await_return(host_id, kTimeToRedial);
  const std::optional<HostId> via = parent ? host_of(*parent) : kLeader;
  if (!via) return;  // That parent has since left the tree, so the shepherd will dial again.
  const HostId old_parent = std::exchange(host.parent, kNobody);
  host.shepherd = id;
  if (via == kLeader && old_parent != kLeader && host.moves < kMaxMoves &&
      move_elsewhere(host_id, old_parent)) {
    return;
  }
  host.state = State::kChecking;
  host.is_confirming = false;
  confirming_since_.reset();
  host.parent = *via;
  host.depth = via == kLeader ? 1 : at(*via).depth + 1;
  host.due = now_ + timeout_for(host);
}

void RollCall::on_checked(ShepherdId id, const std::optional<verdict::HostProblem>& problem,
                          std::uint32_t capacity, bool can_relay) {
  const auto host_id = host_of(id);
  if (!host_id || at(*host_id).state != State::kChecking) return;
  Host& host = at(*host_id);
  if (problem) {
    host.state = State::kRejected;
    host.problem = *problem;
    return dismiss(id);
  }
  host.state = State::kChecked;
  host.checked_at = now_;
  host.can_relay = can_relay;
  if (!host.capacity) {
    host.capacity = std::max(capacity, settings_.need.oversubscribe ? 1U : 0U);
    if (!usual_capacity_) usual_capacity_ = std::max(capacity, 1U);
  }
}

void RollCall::reject(HostId id, const verdict::HostProblem& problem) {
  if (phase_ != Phase::kGathering) return;
  Host& host = at(id);
  if (host.has_joined()) {
    await_return(id, kTimeToRedial);
    dismiss(host.shepherd);
  }
  host.state = State::kRejected;
  host.problem = problem;
}

void RollCall::on_lost(ShepherdId id, std::uint32_t connection, bool fell_silent) {
  if (number(id) >= shepherds_.size()) return;
  const auto host = host_of(id);
  if (!host || connection != shepherds_[number(id)].connection) return;
  if (phase_ == Phase::kComplete && !at(*host).is_requested) {
    if (at(*host).parent == kLeader) return lose_for_good(*host);
    set_children_adrift(*host);
    at(*host).parent = kLeader;
    at(*host).adrift_for = fell_silent ? kTimeToRejoin : 2 * kTimeToRedial;
    return;
  }
  at(*host).problem = silence("it answered, and then its connection was lost");
  await_return(*host, kTimeToRedial);
}

void RollCall::on_call_ended(CallId id, const CallFailure& failure) {
  CallRecord& call = calls_.at(number(id));
  if (!std::exchange(call.is_open, false)) return;
  if (call.shepherds.size() > 1 && call.unheard > 0) return break_up(id, failure);
  for (const ShepherdId shepherd : call.shepherds) {
    const HostId host_id = shepherds_[number(shepherd)].host;
    Host& host = at(host_id);
    if (host.state == State::kCalled && host.shepherd == shepherd) {
      fail(host_id, failure);
    } else if (host.state == State::kCalled || host.state == State::kIdle) {
      host.problem = failure.problem;  // An earlier call's error says more than no answer.
    }
  }
}

void RollCall::on_parents_call_ended(CallId id) {
  if (number(id) >= calls_.size() || !std::exchange(calls_[number(id)].is_open, false)) return;
  const ShepherdId called = calls_[number(id)].shepherds.front();
  Host& host = at(shepherds_[number(called)].host);
  if (host.state != State::kCalled || host.shepherd != called) return;
  host.state = State::kIdle;
  host.due = now_;
}

void RollCall::expire(HostId id) {
  Host& host = at(id);
  if (host.state == State::kChecking) {
    // Another shepherd would hang in the same way, so this one is left to finish if it can.
    host.is_suspect = true;
    host.problem = {
        verdict::Cause::kFilesystem, "the checks did not finish", "",
        "look there for a hung mount, such as the program's or the working directory's"};
    if (host.is_confirming) host.problem = silence("it answered, and then fell silent");
    confirming_since_.reset();
    host.due = now_ + timeout_for(host);
    ++host.failures;
    return;
  }
  // A dead host is called for ever, and must not keep every parent in doubt.
  if (!host.is_suspect) doubt_parent_of(host);
  const CallFailure failure{host.problem.text.empty() ? silence("no answer") : host.problem};
  const CallId call = shepherds_[number(host.shepherd)].call;
  const bool shares_fate =
      calls_[number(call)].shepherds.size() > 1 && calls_[number(call)].unheard > 0;
  shares_fate ? break_up(call, failure) : fail(id, failure);
}

void RollCall::fail(HostId id, const CallFailure& failure) {
  Host& host = at(id);
  const Duration longest =
      std::min(kFirstRetryDelay * (1 << std::min(host.failures, 8)), kLongestRetryDelay);
  host.due =
      now_ + Duration(std::uniform_int_distribution(longest.count() / 2, longest.count())(random_));
  host.state = ++host.failures >= failure.max_tries ? State::kRejected : State::kIdle;
  host.is_suspect = true;
  host.problem = failure.problem;
}

void RollCall::break_up(CallId id, const CallFailure& failure) {
  const CallRecord& call = calls_[number(id)];
  const bool some_joined = call.unheard < call.shepherds.size();
  for (const ShepherdId member : call.shepherds) {
    const Shepherd& shepherd = shepherds_[number(member)];
    Host& host = at(shepherd.host);
    dismiss(member);
    if (host.shepherd != member || host.state == State::kRejected) continue;
    const bool is_blamed = std::ranges::count(failure.culprits, shepherd.host) != 0;
    if (failure.culprits.empty() ? shepherd.connection != 0 : !is_blamed) {
      host.state = State::kIdle;
      host.due = now_;
    } else {
      fail(shepherd.host, failure);
      // If nobody came, the fault may be the controller's, which a call for each would only load.
      host.is_called_alone = is_blamed || some_joined || host.failures > 1;
    }
  }
  hang_up(id);
}

/// A shepherd that loses its parent drops its children, and all of them dial the leader.
void RollCall::await_return(HostId id, Duration timeout) {
  for (const HostId orphan : descendants_of(id)) {
    at(orphan).state = State::kCalled;
    at(orphan).parent = kNobody;
    at(orphan).due = now_ + timeout_for(at(orphan));
  }
  at(id).state = State::kCalled;
  at(id).due = now_ + timeout;
}

void RollCall::lose_for_good(HostId id) {
  set_children_adrift(id);
  at(id).state = State::kRejected;
  at(id).adrift_for.reset();
  at(id).problem = {verdict::Cause::kNodeFailure, "it was lost"};
  effects_.emplace_back(HostLost{id});
}

/// Each level of the tree may take `lost_after` to notice the loss of the one above. So one that
/// has not rejoined by its deadline has surely stopped its ranks.
void RollCall::set_children_adrift(HostId id) {
  for (const HostId orphan : descendants_of(id)) {
    Host& host = at(orphan);
    host.adrift_for = (host.depth - at(id).depth) * settings_.lost_after + kTimeToRejoin;
    host.parent = kLeader;
  }
}

void RollCall::expire_adrift(Duration passed) {
  const bool counts = std::exchange(had_adrift_, false);
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    std::optional<Duration>& left = hosts_[i].adrift_for;
    if (left && counts && (*left -= passed) <= 0ms) lose_for_good(id_at<HostId>(i));
    had_adrift_ = had_adrift_ || left;
  }
}

void RollCall::dismiss(ShepherdId id) {
  shepherds_[number(id)].is_dismissed = true;
  // One message for all lets a parent pass it on before it goes itself.
  if (effects_.empty() || !std::holds_alternative<Dismiss>(effects_.back())) {
    effects_.emplace_back(Dismiss{});
  }
  std::get<Dismiss>(effects_.back()).shepherds.push_back(id);
}

void RollCall::hang_up(CallId id) {
  CallRecord& call = calls_[number(id)];
  if (std::exchange(call.is_open, false)) effects_.emplace_back(HangUp{id, call.caller});
}

std::optional<HostId> RollCall::host_of(ShepherdId id) const {
  if (number(id) >= shepherds_.size()) return std::nullopt;
  const HostId host = shepherds_[number(id)].host;
  return shepherd_of(host) == id ? std::optional(host) : std::nullopt;
}

std::optional<ShepherdId> RollCall::shepherd_of(HostId host) const {
  return at(host).has_joined() ? std::optional(at(host).shepherd) : std::nullopt;
}

std::vector<HostId> RollCall::descendants_of(HostId id) const {
  std::vector<HostId> found;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    if (!hosts_[i].has_joined()) continue;
    HostId ancestor = hosts_[i].parent;
    while (ancestor != kLeader && ancestor != id) ancestor = at(ancestor).parent;
    if (ancestor == id) found.push_back(id_at<HostId>(i));
  }
  return found;
}

}  // namespace muster::launch
