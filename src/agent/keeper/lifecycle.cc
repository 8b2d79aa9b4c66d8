#include "agent/keeper/lifecycle.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <iterator>

namespace muster::agent {
namespace {

constexpr Duration kSaveRetryPause = 10s;

}  // namespace

Lifecycle::Effects Lifecycle::on_orphaned(std::optional<Instant> last_alive) {
  outcome_ = {.kind = Kind::kVanished,
              .problem = "its keeper was killed, or the node went down",
              .ended = last_alive};
  phase_ = Phase::kEmptying;
  return {EndProcesses{}};
}

Lifecycle::Effects Lifecycle::on_prepared() {
  is_prepared_ = true;
  return start_when_leased();
}

/// The order to start may have been on its way for so long that the job now runs elsewhere.
Lifecycle::Effects Lifecycle::start_when_leased() {
  if (!is_prepared_) return {};
  if (!is_unwanted_ && !has_lease_) {
    has_been_fenced_ = true;
    return {SendReport{}};
  }
  is_prepared_ = false;
  if (is_unwanted_) return close();
  phase_ = Phase::kStarting;
  return {StartScript{}};
}

Lifecycle::Effects Lifecycle::on_started() {
  is_ready_ = true;
  if (phase_ != Phase::kStarting) return {};
  phase_ = Phase::kRunning;
  Effects effects{StartClock{}, pace(), SendReport{}};
  if (role_.checkpoint && role_.checkpoint->every > 0ms)
    effects.emplace_back(AwaitSave{role_.checkpoint->every});
  return effects;
}

Lifecycle::Effects Lifecycle::on_refused(Kind kind, const std::string& problem) {
  if (outcome_.kind == Kind::kEnded) outcome_ = {.kind = kind, .problem = problem};
  if (kind == Kind::kNodeBroken)
    outcome_.node_fault = fmt::format("{} (job {})", problem, number(role_.id.job));
  return phase_ == Phase::kPreparing ? close() : stop(0ms);
}

Lifecycle::Effects Lifecycle::on_script_exit(ExitStatus status, Instant now) {
  if (!role_.runs_script || !is_ready_) return {};
  outcome_.status = status;
  outcome_.ended = now;
  if (phase_ != Phase::kRunning) return {};
  // The attempt counts as running meanwhile, so it can still be frozen or stopped.
  awaits_leftovers_ = true;
  return {AwaitLeftovers{}};
}

Lifecycle::Effects Lifecycle::on_leftovers_over(std::string killed) {
  constexpr Duration kGraceForLeftovers = 2s;
  outcome_.killed = std::move(killed);
  return stop(std::min(kGraceForLeftovers, role_.kill_after));
}

Lifecycle::Effects Lifecycle::on_time_limit() {
  return leave(Cause::kTimeLimit, role_.time_to_save);
}

/// The job is not to blame for how it ends from now on. Only a success that came before stands.
Lifecycle::Effects Lifecycle::on_shutdown() {
  if (is_done() || (outcome_.status && outcome_.status->ok() && !awaits_leftovers_)) return {};
  outcome_.kind = Kind::kVanished;
  outcome_.problem = "its keeper was told to quit, as at a shutdown";
  leaving_for_.reset();  // This cannot wait for an earlier deadline.
  return leave(Cause::kShutdown, role_.kill_after);
}

Lifecycle::Effects Lifecycle::on_lease(bool holds, Duration now) {
  if (std::exchange(has_lease_, holds) == holds) return {};
  if (phase_ == Phase::kPreparing) return start_when_leased();
  if (is_fenced() && phase_ == Phase::kStarting)
    return on_refused(Kind::kVanished, "it was cut off from the cluster as it started");
  if (is_fenced() && phase_ == Phase::kEmptying) return stop(0ms);
  if (phase_ != Phase::kRunning) return {};

  Effects effects{pace()};
  const auto since = std::exchange(fenced_since_, is_fenced() ? std::optional(now) : std::nullopt);
  if (since) effects.emplace_back(protocol::Thawed{role_.id, now - *since});
  has_been_fenced_ = has_been_fenced_ || is_fenced();
  effects.emplace_back(SendReport{});
  return effects;
}

Lifecycle::Effects Lifecycle::on_outlives_nodes() {
  return std::exchange(outlives_nodes_, true) ? Effects{} : Effects{SendReport{}};
}

Lifecycle::Effects Lifecycle::on(const protocol::StopAttempt& stop_order) {
  if (stop_order.is_stale) return stop_for(Cause::kOrder, 0ms);
  return leave(Cause::kOrder, stop_order.time_to_save);
}

bool Lifecycle::can_save() const {
  return role_.checkpoint && phase_ == Phase::kRunning && !outcome_.status && !outcome_.failure &&
         !is_fenced();
}

Lifecycle::Effects Lifecycle::leave(Cause cause, Duration time_to_save) {
  if (!can_save() || (time_to_save == 0ms && (cause == Cause::kOrder || !leaving_for_)))
    return stop_for(cause, role_.kill_after);
  if (leaving_for_) return {};
  leaving_for_ = cause;
  Effects effects = save(/*is_final=*/true);
  effects.insert(effects.begin(), {pace(), LimitSave{time_to_save}});
  return effects;
}

Lifecycle::Effects Lifecycle::stop_for(Cause cause, Duration grace) {
  if (cause == Cause::kTimeLimit) outcome_.ran_out_of_time = true;
  if (cause == Cause::kOrder && (phase_ == Phase::kPreparing || is_under_way()))
    outcome_.was_stopped = true;
  return stop(grace);
}

/// A final checkpoint waits its turn behind another, and none follows it.
Lifecycle::Effects Lifecycle::save(bool is_final) {
  if (is_saving_finally_ || (is_saving_ && !is_final)) return {};
  (is_final ? is_saving_finally_ : is_saving_) = true;
  return {Save{is_final}};
}

Lifecycle::Effects Lifecycle::on_vacate() {
  return can_save() && pace().pace < model::Pace::kStalled ? save(/*is_final=*/true) : Effects{};
}

Lifecycle::Effects Lifecycle::on_save_due() {
  if (phase_ != Phase::kRunning || !role_.checkpoint) return {};
  if (can_save() && pace().pace < model::Pace::kStalled) return save(leaving_for_.has_value());
  return {AwaitSave{kSaveRetryPause}};
}

Lifecycle::Effects Lifecycle::on_saved(bool is_final, Instant now) {
  if (!std::exchange(is_final ? is_saving_finally_ : is_saving_, false)) return {};
  if (!is_final) return after_save("");
  outcome_.was_saved = true;
  outcome_.ended = now;
  return leaving_for_ ? stop_for(*leaving_for_, 0ms) : stop(0ms);
}

Lifecycle::Effects Lifecycle::on_save_failed(bool is_final, const std::string& problem) {
  if (!std::exchange(is_final ? is_saving_finally_ : is_saving_, false)) return {};
  Effects effects = after_save(problem.empty() ? "for no reason that is known" : problem);
  if (is_final && leaving_for_ == Cause::kShutdown)
    std::ranges::move(stop(role_.kill_after), std::back_inserter(effects));
  return effects;
}

/// The history gets only what differs from the checkpoint before.
Lifecycle::Effects Lifecycle::after_save(const std::string& problem) {
  if (phase_ != Phase::kRunning || outcome_.status) return {};
  Effects effects;
  if (std::exchange(last_problem_, problem) != problem)
    effects.emplace_back(protocol::CheckpointNews{role_.id, problem});
  const Duration pause = leaving_for_ ? kSaveRetryPause : role_.checkpoint->every;
  if (pause > 0ms) effects.emplace_back(AwaitSave{pause});
  return effects;
}

Lifecycle::Effects Lifecycle::on_save_overdue() {
  if (phase_ != Phase::kRunning || !leaving_for_) return {};
  // A script that has ended by itself meanwhile keeps its result.
  if (outcome_.status) return stop(role_.kill_after);
  Effects effects = stop_for(*leaving_for_, role_.kill_after);
  if (is_saving_finally_) {
    effects.insert(effects.begin(),
                   protocol::CheckpointNews{role_.id, "it was not whole when its time was over"});
  }
  return effects;
}

Lifecycle::Effects Lifecycle::on(const protocol::SetPace& told) {
  (told.is_from_agent ? agents_pace_ : controllers_pace_) = told.pace;
  is_ending_ = is_ending_ || told.is_last;
  return phase_ == Phase::kRunning ? Effects{pace()} : Effects{};
}

/// Once the job is being stopped, its launches are bound to lose their hosts.
Lifecycle::Effects Lifecycle::on_launch_failed(protocol::MachinesFailed failure) {
  if (!is_under_way() || !role_.runs_script || outcome_.status) return {};
  return on_node_failed(std::move(failure));
}

Lifecycle::Effects Lifecycle::on_node_failed(protocol::MachinesFailed failure) {
  if (outcome_.failure || outcome_.ran_out_of_time) return {};
  outcome_.failure = std::move(failure);
  return is_under_way() ? Effects{SendReport{}} : Effects{};
}

Lifecycle::Effects Lifecycle::on_closed() {
  phase_ = Phase::kDone;
  return {SendReport{}};
}

Lifecycle::Effects Lifecycle::stop(Duration grace) {
  if (phase_ == Phase::kPreparing)
    return std::exchange(is_unwanted_, true) ? Effects{} : start_when_leased();
  if (is_fenced()) grace = 0ms;
  if (phase_ == Phase::kEmptying) return {EndProcesses{grace, /*is_repeated=*/true}};
  if (!is_under_way()) return {};
  phase_ = Phase::kEmptying;
  awaits_leftovers_ = false;
  // An allocation has no script whose end could be reported, and is ended from outside.
  if (role_.is_first && !role_.runs_script) outcome_.status = ExitStatus{.signal = SIGTERM};
  return {EndProcesses{grace}};
}

Lifecycle::Effects Lifecycle::close() {
  phase_ = Phase::kClosing;
  return {Close{}};
}

Lifecycle::KeepPace Lifecycle::pace() const {
  if (is_fenced()) return {model::Pace::kFrozen};
  return {is_ending_ || leaving_for_ ? model::Pace::kFull
                                     : slower_of(controllers_pace_, agents_pace_)};
}

std::optional<protocol::Report> Lifecycle::report() const {
  protocol::Report report{.id = role_.id,
                          .is_ready = is_ready_,
                          .outlives_nodes = outlives_nodes_,
                          .is_fenced = fenced_since_ || is_prepared_};
  if (is_done()) {
    report.outcome = outcome_;
    return report;
  }
  report.failure = outcome_.failure;
  // Only the other nodes' readiness is waited for.
  const bool is_news =
      role_.is_first ? outlives_nodes_ || outcome_.failure || has_been_fenced_ : is_ready_;
  return is_news ? std::optional(report) : std::nullopt;
}

}  // namespace muster::agent
