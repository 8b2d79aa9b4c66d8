// The roll call's decisions: whom to call, under which parent, and when it is over.
#include "launch/pool/roll_call.h"

#include <algorithm>

namespace muster::launch {
namespace {

constexpr Duration kFirstCallTimeout = 5s;
constexpr Duration kLongestCallTimeout = 1min;

/// srun has a controller to ask and a step to set up, and reports a dead node itself in seconds.
constexpr int kTimeoutFactorForSteps = 3;

// A spare is called for a host that has taken several times as long as the others did.
constexpr Duration kLeastLateness = 2s;
constexpr Duration kLatenessWithNoExample = 4s;
constexpr int kLatenessFactor = 4;

/// Where the hosts may not log in to each other, so many tries show it, and alarm no sshd.
constexpr int kTrialCallsByParents = 3;

constexpr std::size_t kMaxOpenCallsPerHost = 3;
constexpr std::size_t kMaxAwaitedHosts = 64;
constexpr std::size_t kMaxAwaitedSteps = 8;
constexpr int kMaxRequestFailures = 3;
constexpr Duration kAnswerIsFreshFor = 2s;

}  // namespace

RollCall::RollCall(Settings settings) : settings_(std::move(settings)), random_(settings_.seed) {
  for (const auto capacity : settings_.capacities) hosts_.push_back({.capacity = capacity});
}

std::vector<RollCall::Effect> RollCall::advance(Duration now) {
  if (phase_ == Phase::kComplete) expire_adrift(now - now_);
  now_ = now;
  if (is_waiting()) {
    for (std::size_t i = 0; i < hosts_.size(); ++i) {
      if (hosts_[i].is_awaited() && hosts_[i].due <= now) expire(id_at<HostId>(i));
    }
    phase_ == Phase::kGathering ? gather() : serve_requests();
  }
  return std::exchange(effects_, {});
}

bool RollCall::is_waiting() const {
  return phase_ == Phase::kGathering ||
         (phase_ == Phase::kComplete &&
          (had_adrift_ || std::ranges::any_of(hosts_, &Host::is_requested)));
}

bool RollCall::is_ready(const Host& host) const {
  return host.state == State::kChecked &&
         calls_[number(shepherds_[number(host.shepherd)].call)].unheard == 0;
}

template <class IsOut>
Selection RollCall::select(IsOut is_out, bool optimistic) const {
  const std::uint32_t guess = optimistic ? UINT32_MAX : usual_capacity_.value_or(1);
  std::vector<Candidate> candidates;
  candidates.reserve(hosts_.size());
  for (const Host& host : hosts_)
    candidates.push_back({host.capacity.value_or(guess), is_out(host)});
  return select_hosts(settings_.need, candidates);
}

Selection RollCall::select_now() const {
  return select([this](const Host& host) {
    return host.state == State::kRejected || (host.is_suspect && !is_ready(host));
  });
}

std::vector<HostId> RollCall::hosts_where(bool (*test)(const Host&)) const {
  std::vector<HostId> found;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    if (test(hosts_[i])) found.push_back(id_at<HostId>(i));
  }
  return found;
}

Duration RollCall::late_after() const {
  if (joins_ == 0) return kLatenessWithNoExample;
  return std::max(kLeastLateness, kLatenessFactor * join_time_ / joins_);
}

/// A late host's call goes on, and the host is still used if it is ready before its spare.
void RollCall::pass_over_late_hosts() {
  const auto is_late = [this, since = now_ - late_after()](const Host& host) {
    return host.state == State::kCalled && !host.is_suspect && host.called_at <= since &&
           shepherds_[number(host.shepherd)].connection == 0;
  };
  if (settings_.needs_one_call || std::ranges::none_of(hosts_, is_late)) return;
  const Selection selected = select_now();
  const std::size_t first_spare = selected.hosts.empty() ? 0 : number(selected.hosts.back()) + 1;
  std::size_t spares = hosts_.size() - first_spare;
  for (std::size_t i = 0; i < first_spare && spares > 0; ++i) {
    if (!is_late(hosts_[i])) continue;
    --spares;
    const CallRecord& call = calls_[number(shepherds_[number(hosts_[i].shepherd)].call)];
    // Those who have answered the same call cannot be ready until they are called without it.
    if (call.unheard < call.shepherds.size()) {
      expire(id_at<HostId>(i));
    } else {
      hosts_[i].is_suspect = true;
      doubt_parent_of(hosts_[i]);
    }
  }
}

void RollCall::gather() {
  pass_over_late_hosts();
  const Selection selection = select_now();
  const auto owes_confirmation = [](const Host& host) {
    return host.state == State::kChecking && host.is_confirming && !host.is_suspect;
  };
  const bool timed_out =
      now_ >= settings_.timeout && std::ranges::none_of(hosts_, owes_confirmation);
  // A host whose size we guessed is waited for even if it is not needed after all, once, so that
  // a mistyped name is never passed over in silence.
  const bool is_settled =
      std::ranges::all_of(selection.hosts, [this](HostId id) { return is_ready(at(id)); }) &&
      std::ranges::none_of(
          hosts_, [](const Host& h) { return h.is_awaited() && !h.is_suspect && !h.capacity; });
  if (is_settled && selection.is_enough) return confirm_or_complete(selection.hosts);

  // A retry would make the answers so far stale, and in a wide launch one is always due.
  const bool only_confirms = selection.is_enough && confirming_since_ &&
                             std::ranges::all_of(selection.hosts, [&](HostId id) {
                               return is_ready(at(id)) || owes_confirmation(at(id));
                             });
  if (only_confirms && !timed_out) return;

  const auto is_rejected = [](const Host& host) { return host.state == State::kRejected; };
  const bool is_hopeless = is_settled && (settings_.shrink ? progress().retrying.empty()
                                                           : !select(is_rejected, true).is_enough);
  if (!timed_out && !is_hopeless) return call_hosts(selection.hosts);

  const Selection ready = select([this](const Host& host) { return !is_ready(host); });
  const bool has_capacity =
      std::ranges::any_of(ready.hosts, [this](HostId id) { return capacity_of(id) > 0; });
  if (ready.is_enough || (settings_.shrink && has_capacity)) return complete(ready.hosts);
  Failed failed;
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    Host& host = hosts_[i];
    if (is_ready(host) || (host.calls.empty() && !timed_out)) continue;
    if (host.problem.text.empty()) {
      host.problem.text =
          host.calls.empty() ? "the time ran out before it was called" : "no answer";
    }
    failed.absent.push_back(id_at<HostId>(i));
  }
  shut_down();
  effects_.emplace_back(std::move(failed));
}

/// A host can die in silence while others are retried, and its heartbeats would show that only
/// after the ranks had started, when it is too late to replace it.
void RollCall::confirm_or_complete(const std::vector<HostId>& chosen) {
  Confirm confirm;
  for (const HostId id : chosen) {
    const Host& host = at(id);
    const bool is_fresh = now_ - host.checked_at <= kAnswerIsFreshFor ||
                          (confirming_since_ && host.checked_at >= confirming_since_);
    if (!is_fresh && now_ < settings_.timeout) confirm.shepherds.push_back(ask_again(id));
  }
  if (confirm.shepherds.empty()) return complete(chosen);
  if (!confirming_since_) confirming_since_ = now_;
  effects_.emplace_back(std::move(confirm));
}

ShepherdId RollCall::ask_again(HostId id) {
  Host& host = at(id);
  host.state = State::kChecking;
  host.is_confirming = true;
  host.is_suspect = false;
  host.due = now_ + timeout_for(host);
  return host.shepherd;
}

/// A child is also late if its parent has died in silence. So that parent gets no more children
/// until it has answered again.
void RollCall::doubt_parent_of(const Host& late) {
  const HostId parent = late.parent;
  if (phase_ != Phase::kGathering || parent == kLeader || parent == kNobody) return;
  if (is_ready(at(parent)) && at(parent).checked_at <= late.called_at)
    effects_.emplace_back(Confirm{{ask_again(parent)}});
}

void RollCall::complete(const std::vector<HostId>& chosen) {
  Complete done{chosen};
  const Selection planned = select([](const Host&) { return false; });
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    Host& host = hosts_[i];
    const bool has_failed = host.is_suspect || host.state == State::kRejected;
    if (is_ready(host) || (!has_failed && i >= planned.hosts.size())) continue;
    if (host.problem.text.empty()) host.problem.text = "no answer";
    done.passed_over.push_back(id_at<HostId>(i));
  }
  phase_ = Phase::kComplete;
  release_all_but(chosen);
  effects_.emplace_back(std::move(done));
}

void RollCall::shut_down() {
  phase_ = Phase::kOver;
  for (Host& host : hosts_) host.is_requested = false;
  release_all_but({});
}

void RollCall::release_all_but(std::span<const HostId> kept) {
  std::vector<bool> stays(hosts_.size());
  for (HostId id : kept) {
    for (; id != kLeader; id = at(id).parent) stays[number(id)] = true;
  }
  // A call ends by itself once its shepherds have gone, and with srun that is the tidier way.
  std::vector<bool> is_in_use(calls_.size());
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    Host& host = hosts_[i];
    if (host.has_joined()) {
      const CallId call = shepherds_[number(host.shepherd)].call;
      if (calls_[number(call)].unheard == 0) is_in_use[number(call)] = true;
      if (!stays[i]) dismiss(host.shepherd);
    }
    if (!stays[i] && host.state != State::kRejected) host.state = State::kIdle;
  }
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    if (!is_in_use[i]) hang_up(id_at<CallId>(i));
  }
}

void RollCall::request_host(HostId id) {
  Host& host = at(id);
  if (phase_ != Phase::kComplete || std::exchange(host.is_requested, true)) return;
  host.failures = 0;
  if (host.state == State::kIdle) host.due = now_;
}

void RollCall::allow_retry(HostId id) {
  if (Host& host = at(id); host.state == State::kRejected) {
    host.state = State::kIdle;
    host.problem = {};
  }
}

void RollCall::serve_requests() {
  std::vector<HostId> due;
  std::size_t awaited = 0;
  for (const HostId id : hosts_where([](const Host& host) { return host.is_requested; })) {
    Host& host = at(id);
    if (is_ready(host)) {
      host.is_requested = false;
      effects_.emplace_back(RequestAnswered{id, true});
    } else if (host.state == State::kRejected || host.failures >= kMaxRequestFailures) {
      if (host.has_joined()) dismiss(host.shepherd);
      host.is_requested = false;
      host.state = State::kRejected;
      effects_.emplace_back(RequestAnswered{id, false});
    } else if (host.state == State::kIdle && host.due <= now_) {
      due.push_back(id);
    } else if (host.is_awaited() && !host.is_suspect) {
      ++awaited;
    }
  }
  const std::size_t limit = std::max(kMaxAwaitedHosts, kMaxAwaitedSteps * settings_.call_size);
  const auto may_share = [this](HostId id) { return !at(id).is_suspect && id != settings_.local; };
  for (std::span<const HostId> rest = due; !rest.empty() && awaited < limit;) {
    const std::size_t most = std::min<std::size_t>(settings_.call_size, rest.size());
    std::size_t count = 1;
    while (count < most && may_share(rest[0]) && may_share(rest[count])) ++count;
    call(rest.first(count), kLeader);
    rest = rest.subspan(count);
    awaited += count;
  }
}

/// Lists the parents that can take more children, the shallowest first. Only hosts that will have
/// ranks are given children, so that the job never depends on a host that it does not use.
std::vector<RollCall::OpenParent> RollCall::open_parents(std::span<const HostId> selected) const {
  std::vector<std::uint32_t> children(hosts_.size());
  std::uint32_t leaders_children = 0;
  for (const Host& host : hosts_) {
    const bool holds_place = host.state == State::kChecked || host.state == State::kCalled ||
                             (host.state == State::kChecking && !host.is_suspect);
    if (!holds_place || host.parent == kNobody) continue;
    ++(host.parent == kLeader ? leaders_children : children[number(host.parent)]);
  }
  const std::uint32_t most = settings_.fan_out;
  std::vector<OpenParent> found;
  if (leaders_children < most) found.push_back({kLeader, most - leaders_children});
  for (const HostId id : selected) {
    if (is_ready(at(id)) && at(id).can_relay && children[number(id)] < most) {
      found.push_back({id, most - children[number(id)]});
    }
  }
  std::ranges::stable_sort(found, {}, [this](const OpenParent& v) {
    return v.parent == kLeader ? 0 : at(v.parent).depth;
  });
  return found;
}

bool RollCall::move_elsewhere(HostId id, HostId old_parent) {
  if (id == settings_.local || phase_ != Phase::kGathering) return false;
  for (const OpenParent& open_parent : open_parents(select_now().hosts)) {
    if (open_parent.parent == kLeader) return false;
    if (open_parent.parent == old_parent) continue;  // The host has just failed to reach it.
    Host& host = at(id);
    ++host.moves;
    host.state = State::kCalled;
    host.parent = open_parent.parent;
    host.due = now_ + timeout_for(host);
    effects_.emplace_back(Move{host.shepherd, at(open_parent.parent).shepherd});
    return true;
  }
  return false;
}

void RollCall::call_hosts(std::span<const HostId> selected) {
  std::size_t awaited = 0;
  std::vector<HostId> due;  // Hosts that have never failed come first.
  for (const HostId id : selected) {
    if (at(id).state == State::kIdle) due.push_back(id);
  }
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const Host& host = hosts_[i];
    if (host.is_awaited() && !host.is_suspect) ++awaited;
    if (host.is_suspect && host.state == State::kIdle && host.due <= now_) {
      due.push_back(id_at<HostId>(i));
    }
  }
  if (const auto local = std::ranges::find(due, settings_.local); local != due.end()) {
    call({&*local, 1}, kLeader);
    due.erase(local);
  }
  const std::size_t limit = std::max(kMaxAwaitedHosts, kMaxAwaitedSteps * settings_.call_size);
  if (due.empty() || awaited >= limit) return;

  std::vector<OpenParent> open = open_parents(selected);
  // If no awaited host could become a parent, the leader must exceed its fan-out.
  if (open.empty() && awaited == 0) open.push_back({kLeader, settings_.fan_out});
  std::span<const HostId> rest = due;
  for (OpenParent& open_parent : open) {
    while (open_parent.free_places > 0 && !rest.empty() && awaited < limit) {
      const std::size_t most =
          std::min<std::size_t>({open_parent.free_places, settings_.call_size, rest.size()});
      std::size_t count = 1;
      while (count < most && !at(rest[0]).is_called_alone && !at(rest[count]).is_called_alone &&
             at(rest[count]).is_suspect == at(rest[0]).is_suspect) {
        ++count;
      }
      call(rest.first(count), open_parent.parent);
      rest = rest.subspan(count);
      open_parent.free_places -= static_cast<std::uint32_t>(count);
      awaited += count;
    }
  }
}

void RollCall::call(std::span<const HostId> hosts, HostId parent) {
  Call made{id_at<CallId>(calls_.size())};
  if (parent != kLeader) made.parent = at(parent).shepherd;
  // The leader makes every further call itself, so no host is blamed for its parent's trouble.
  made.is_by_parent = settings_.parents_call && made.parent && at(hosts.front()).calls.empty() &&
                      (parents_can_call_ || calls_by_parents_ < kTrialCallsByParents);
  if (made.is_by_parent) ++calls_by_parents_;
  calls_.push_back(
      {.unheard = hosts.size(), .caller = made.is_by_parent ? made.parent : std::nullopt});
  for (const HostId id : hosts) {
    Host& host = at(id);
    host.shepherd = id_at<ShepherdId>(shepherds_.size());
    host.state = State::kCalled;
    host.parent = parent;
    host.called_at = now_;
    host.due = now_ + timeout_for(host);
    host.calls.push_back(made.id);
    if (host.calls.size() > kMaxOpenCallsPerHost) {
      // A call that also started other hosts must keep running for them.
      if (calls_[number(host.calls.front())].shepherds.size() == 1) hang_up(host.calls.front());
      host.calls.erase(host.calls.begin());
    }
    shepherds_.push_back({id, made.id});
    calls_.back().shepherds.push_back(host.shepherd);
    made.callees.push_back({id, host.shepherd});
  }
  confirming_since_.reset();
  effects_.emplace_back(std::move(made));
}

Duration RollCall::timeout_for(const Host& host) const {
  const Duration first = kFirstCallTimeout * (settings_.call_size > 1 ? kTimeoutFactorForSteps : 1);
  // A short timeout must still leave time to call a spare.
  return std::min(std::min(first, settings_.timeout / 3) * (1 << std::min(host.failures, 4)),
                  kLongestCallTimeout);
}

RollCall::Progress RollCall::progress() const {
  Progress progress{.wanted = select([](const Host&) { return false; }).hosts.size()};
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    const Host& host = hosts_[i];
    if (is_ready(host)) {
      ++progress.ready;
    } else if (host.is_suspect && host.state != State::kRejected) {
      progress.retrying.push_back(id_at<HostId>(i));
    }
  }
  return progress;
}

}  // namespace muster::launch
