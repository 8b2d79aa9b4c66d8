#pragma once

#include "schedule/planner.h"

/// Decides what runs next. Does no I/O and reads no clock.
namespace muster::schedule {

struct Decisions {
  std::vector<Slot> starts;

  /// Jobs that stay queued, and will start once these nodes are awake and rid of background jobs.
  std::vector<Slot> earmarks;
  std::vector<JobId> preemptions;  ///< The background jobs to requeue.

  /// The background jobs whose suspension has been planned, begun or ended on the machine. Another
  /// pass may then start more.
  std::vector<JobId> suspensions;
  std::size_t backfilled = 0;  ///< How many of `starts` have overtaken a job that waits.

  /// These go to the first job that waits only for other jobs, and to up to three ahead of it that
  /// wait for the calendar too. None is made once no CPU is free.
  std::vector<Slot> backfill_reservations;

  std::optional<JobId> limits_kept_for;  ///< A rescued job, which others under its limits wait for.
  Instant again_at = kNever;             ///< When time alone could change the outcome.
  bool was_cut_short = false;
  std::size_t work = 0;  ///< The work done, in visits to a node or a job.
};

/// All that a pass reads and changes.
struct Scheduler {
  Accounts accounts;
  Calendar calendar;
  Machine machine;
  Queue queue;

  Scheduler(Policy policy, std::size_t nodes)
      : accounts(std::make_shared<const Policy>(std::move(policy))), machine(nodes) {}

  const Policy& policy() const { return accounts.policy(); }
};

/// Starts jobs in order until one has to wait, gives that one a backfill reservation, and then
/// starts those that will not delay it. A job that the open nodes could never hold, or that a limit
/// holds back, is passed over. Those that start move from the queue to the machine.
///
/// The work is bounded. If it was cut short and any job has started, call it again.
Decisions run_pass(Scheduler& scheduler, Instant now);

/// The jobs that will join the queue at known times, which are those with a start time.
struct Upcoming {
  struct Job {
    Arrival arrival;
    std::vector<Demand> demands;  ///< One for each queue that it may run in.
  };

  Accounts accounts;      ///< A copy of the scheduler's, in which the jobs' have been opened.
  std::vector<Job> jobs;  ///< In order of arrival.
};

/// When queued and upcoming jobs will start if every job runs to its limit and no other arrives, in
/// order. It has as many as can be foreseen quickly, and stops at `last` if that is given.
std::vector<Slot> forecast(const Scheduler& scheduler, Upcoming upcoming, Instant now,
                           std::optional<JobId> last = {});

}  // namespace muster::schedule
