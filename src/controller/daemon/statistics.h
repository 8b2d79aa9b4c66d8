#pragma once

#include <chrono>
#include <map>

#include "protocol/statistics_calls.h"
#include "schedule/scheduler.h"
#include "store/records.h"

namespace muster::controller {

/// Counts and times what the daemon does. Each `began` is when the work did, which has just ended.
class StatisticsCounter {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  explicit StatisticsCounter(Instant now) : counted_{.since = now} {}

  void on_call(std::string_view kind, UserId user, Moment began);
  void on_pass(const schedule::Decisions& decisions, std::size_t queued, Instant now, Moment began);
  void on_saved(const store::Changes& changes, Moment began);

  protocol::Statistics report(Instant now) const;

 private:
  protocol::Statistics counted_;
  std::map<std::string_view, protocol::Timing> by_kind_;
  std::map<UserId, protocol::Timing> by_user_;
};

}  // namespace muster::controller
