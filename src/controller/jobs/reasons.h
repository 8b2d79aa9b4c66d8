#pragma once

#include "controller/calls/caller.h"
#include "controller/state/nodes.h"

namespace muster::controller {

/// Says in one line why each job is as it is, at one moment.
class Reasons {
 public:
  Reasons(const Nodes& nodes, const schedule::Decisions& last_pass, Instant now)
      : nodes_(nodes), scheduler_(nodes.scheduler()), last_pass_(last_pass), now_(now) {}

  client::JobView view(store::JobRecord job, const Caller& caller);

  /// A queued job's place, and the parts of its priority.
  Strings explain_priority(JobId job);

  /// For a job that has just been submitted, if the calendar keeps it from starting now.
  std::optional<std::string> foretell_delay(JobId job);

 private:
  struct Reason {
    client::Obstacle obstacle{};
    std::string text;
  };

  /// What a pass would work with. Only a queued job needs it.
  struct Order {
    Order(const schedule::Scheduler& scheduler, Instant now);

    schedule::Standings standings;
    schedule::Planner planner;
    schedule::Ranker ranker;
    std::vector<schedule::Standing> teams;  ///< These two only with fair share.
    std::vector<schedule::Standing> members;
  };

  Order& order();
  schedule::Turn turn_of(JobId job);
  schedule::Priority priority_of(JobId job);

  Reason of_pending(const store::JobRecord& job);
  Reason of_queued(const store::JobRecord& job);
  Reason of_limit(const schedule::Excess& excess) const;
  Reason of_calendar(const schedule::Turn& turn);
  Reason of_room(const schedule::Turn& turn);
  Reason of_earmark(const schedule::Slot& slot) const;
  std::string of_running(const store::JobRecord& job) const;

  const Nodes& nodes_;
  const schedule::Scheduler& scheduler_;
  const schedule::Decisions& last_pass_;
  Instant now_;
  std::optional<Order> order_;
  std::map<const schedule::Queue::Entry*, Reason> of_lines_;
  std::map<JobId, const schedule::Slot*> earmarks_;
};

}  // namespace muster::controller
