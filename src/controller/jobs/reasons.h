#pragma once

#include "controller/auth/authorise.h"
#include "controller/state/nodes.h"

namespace muster::controller {

/// Says in one line why each job is as it is, at one moment.
class Reasons {
 public:
  Reasons(const Nodes& nodes, const schedule::Decisions& last_pass, Instant now)
      : nodes_(nodes), scheduler_(nodes.scheduler()), last_pass_(last_pass), now_(now) {}

  /// `summary` is as much of the job as the caller may see.
  protocol::JobView view(const model::Job& job, model::Job summary);

  /// The group to which the job is, or would be, charged.
  std::string group_of(const model::Job& job) const;

  /// Whether `job`, which is like that of `entry` in all else, has its reason and priority too.
  bool wait_alike(const protocol::JobView& entry, const model::Job& job) const;

  /// A queued job's place, and the parts of its priority.
  Strings explain_priority(JobId job);

  /// Gives a warning for a job that has just been submitted, if the calendar or a budget keeps it
  /// from starting now.
  std::optional<std::string> foretell_delay(JobId job);

 private:
  struct Reason {
    protocol::Obstacle obstacle{};
    std::string text;
  };

  /// What a pass would work with. Only a queued job needs it.
  struct Ranking {
    Ranking(const schedule::Scheduler& scheduler, Instant now);

    schedule::Accounting accounting;
    schedule::Planner planner;
    schedule::Ranker ranker;
    std::vector<schedule::ShareUsage> group_accounts;  ///< These two need fair share.
    std::vector<schedule::ShareUsage> members;
  };

  Ranking& ranking();
  schedule::SortKey key_of(JobId job);
  schedule::Priority priority_of(JobId job);

  Reason of_pending(const model::Job& job);
  Reason of_queued(const model::Job& job);
  std::optional<Reason> of_limits_and_budgets(const schedule::Demand& demand);
  static Reason of_limit(const schedule::ExceededLimit& exceeded);
  Reason of_calendar(const schedule::SortKey& key);
  Reason of_capacity(const schedule::SortKey& key);
  Reason of_earmark(const schedule::Slot& slot) const;
  std::string of_running(const model::Job& job) const;

  const Nodes& nodes_;
  const schedule::Scheduler& scheduler_;
  const schedule::Decisions& last_pass_;
  Instant now_;
  std::optional<Ranking> ranking_;
  std::map<const schedule::Queue::Entry*, Reason> of_lines_;
  std::map<JobId, const schedule::Slot*> earmarks_;
};

}  // namespace muster::controller
