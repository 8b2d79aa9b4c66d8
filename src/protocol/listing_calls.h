#pragma once

#include "model/job.h"
#include "protocol/call_rules.h"
#include "schedule/walk.h"

/// The calls that show jobs.
namespace muster::protocol {

/// What kind of thing a pending job waits for.
enum class Obstacle : std::uint8_t {
  kNone,
  kResources,
  kPriority,
  kHeldByOwner,
  kHeldByAdmin,
  kFailedStart,
  kDependency,
  kStartTime,
  kArrayLimit,
  kQueueStopped,
  kNodesClosed,
  kImpossible,
  kUserLimit,
  kGroupLimit,
  kQueueLimit,
  kTimeOfDay,
  kBooking,  ///< The job's own booking has not begun.
  kBookedByOthers,
  kNodesBooting,
  kMaintenance,
  kLicences,
  kBudget,
};

MUSTER_LABELS(Obstacle, {kNone, "none"}, {kResources, "resources"}, {kPriority, "priority"},
              {kHeldByOwner, "held-by-owner"}, {kHeldByAdmin, "held-by-admin"},
              {kFailedStart, "failed-start"}, {kDependency, "dependency"},
              {kStartTime, "start-time"}, {kArrayLimit, "array-limit"},
              {kQueueStopped, "queue-stopped"}, {kNodesClosed, "nodes-closed"},
              {kImpossible, "impossible"}, {kUserLimit, "user-limit"}, {kGroupLimit, "group-limit"},
              {kQueueLimit, "queue-limit"}, {kTimeOfDay, "time-of-day"}, {kBooking, "booking"},
              {kBookedByOthers, "booked-by-others"}, {kNodesBooting, "nodes-booting"},
              {kMaintenance, "maintenance"}, {kLicences, "licences"}, {kBudget, "budget"})

/// `count` indices of an array, `step` apart.
struct IndexRange {
  std::uint32_t first = 0;
  std::uint32_t step = 0;
  std::uint32_t count = 0;
  MUSTER_FIELDS({1, first}, {2, step}, {3, count})
};

/// One entry of a listing: a job, or elements of an array that have never started and are alike.
struct JobView {
  model::Job job;  ///< The first of the elements. The others have the ids that follow its own.
  std::vector<IndexRange> elements;  ///< Empty if the entry stands for `job` alone.
  std::string group;                 ///< The group that is, or would be, charged.
  std::string reason;                ///< Why it waits, or how it ended.
  Obstacle obstacle = Obstacle::kNone;
  std::optional<schedule::Priority> priority;  ///< Set if the job waits only for free capacity.
  MUSTER_FIELDS({1, job}, {2, elements}, {3, group}, {4, reason}, {5, obstacle}, {6, priority})
};

/// An empty list lets every job through.
struct JobFilter {
  std::vector<UserId> users;
  std::vector<model::JobState> states;
  Strings names;
  Strings queues;
  Strings accounts;  ///< The group that a job is charged to, or if there is none its account.
  Strings qos;
  Strings bookings;
  Strings nodes;  ///< Any one will do.
  MUSTER_FIELDS({1, users}, {2, states}, {3, names}, {4, queues}, {5, accounts}, {6, qos},
                {7, bookings}, {8, nodes})
};

/// In order of id. It may be short, or even empty, when there is more.
struct JobPage {
  static constexpr std::string_view kKind = "job-page";
  std::vector<JobView> jobs;
  std::optional<JobId> more_after;  ///< The next page's `after`.
  MUSTER_FIELDS({1, jobs}, {2, more_after})
};

struct ListJobs {
  static constexpr std::string_view kKind = "list-jobs";
  static constexpr CallRules kRules = kLooks;
  using Reply = JobPage;

  model::JobNames jobs;  ///< These are listed however long ago they ended. Empty for every job.
  std::optional<Instant> ended_since;  ///< If empty, no job that is over is listed.
  JobFilter filter;
  std::optional<std::uint64_t> last;  ///< Only among so many of the latest ids.
  JobId after{};
  bool with_steps = false;
  bool with_earlier_attempts = false;  ///< Otherwise a job comes with its current attempt alone.
  bool without_lists = false;  ///< Leaves out the spec's lists of nodes and of dependencies.
  MUSTER_FIELDS({1, jobs}, {2, ended_since}, {3, filter}, {4, last}, {5, after}, {6, with_steps},
                {7, with_earlier_attempts}, {8, without_lists})
};

struct HistoryLine {
  Instant at;
  std::string text;
  MUSTER_FIELDS({1, at}, {2, text})
};

/// How many of an array's elements are in each state.
struct ArrayProgress {
  std::uint32_t pending = 0;
  std::uint32_t running = 0;  ///< Or suspended.
  std::uint32_t completed = 0;
  std::uint32_t unsuccessful = 0;  ///< Failed or cancelled.
  MUSTER_FIELDS({1, pending}, {2, running}, {3, completed}, {4, unsuccessful})
};

struct Explanation {
  static constexpr std::string_view kKind = "explanation";
  JobView view;
  std::vector<HistoryLine> history;  ///< The latest, oldest first.
  Strings details;
  std::optional<Instant> expected_start;
  model::JobNames waits_for;
  std::optional<model::FirstFailure> first_failure;  ///< For its owner and administrators.
  std::optional<ArrayProgress> array;                ///< Of the array that the job is in.
  MUSTER_FIELDS({1, view}, {2, history}, {3, details}, {4, expected_start}, {5, waits_for},
                {6, first_failure}, {7, array})
};

/// Explains a job. For an array, it takes the element that most needs an explanation.
struct Explain {
  static constexpr std::string_view kKind = "explain";
  static constexpr CallRules kRules = kLooks;
  using Reply = Explanation;

  model::JobName job;
  MUSTER_FIELDS({1, job})
};

/// A summary of the jobs. It stays small however long the queue and the history are.
struct JobSurvey {
  static constexpr std::string_view kKind = "job-survey";

  struct Queue {
    std::string name;
    std::uint64_t pending = 0;
    std::uint64_t running = 0;
    std::uint64_t suspended = 0;
    std::optional<Instant> oldest;  ///< When its oldest pending job was submitted.
    MUSTER_FIELDS({1, name}, {2, pending}, {3, running}, {4, suspended}, {5, oldest})
  };

  /// A pending job, or all the pending elements of an array.
  struct Waiting {
    JobId first{};
    std::uint64_t count = 0;
    MUSTER_FIELDS({1, first}, {2, count})
  };

  /// A job that is over, or the elements of an array that ended in one state.
  struct Ended {
    JobId latest{};
    std::uint64_t count = 0;
    MUSTER_FIELDS({1, latest}, {2, count})
  };

  std::vector<Queue> queues;
  std::vector<JobId> started;
  std::vector<Waiting> waiting;  ///< The oldest.
  std::uint64_t left_out = 0;    ///< Pending jobs that did not fit in `waiting`.
  JobId last_id{};
  std::vector<Ended> ended;  ///< The latest to end come first.
  MUSTER_FIELDS({1, queues}, {2, started}, {3, waiting}, {4, left_out}, {5, last_id}, {6, ended})
};

struct SurveyJobs {
  static constexpr std::string_view kKind = "survey-jobs";
  static constexpr CallRules kRules = kLooks;
  using Reply = JobSurvey;

  std::optional<UserId> user;  ///< Narrows `waiting` and `ended`, and nothing else.
  std::uint32_t most_waiting = 0;
  std::uint32_t most_ended = 0;
  MUSTER_FIELDS({1, user}, {2, most_waiting}, {3, most_ended})
};

struct PlannedJob {
  JobId job{};
  Instant start;
  Instant end;  ///< kNever if it has no limit.
  Strings nodes;
  std::vector<std::uint64_t> cpus;  ///< On each of `nodes`.
  MUSTER_FIELDS({1, job}, {2, start}, {3, end}, {4, nodes}, {5, cpus})
};

/// What happens if every job runs to its limit and none is submitted: as many of the waiting jobs
/// as can be foreseen quickly, in order of start.
struct Plan {
  static constexpr std::string_view kKind = "plan";
  std::vector<PlannedJob> jobs;
  MUSTER_FIELDS({1, jobs})
};

struct ShowPlan {
  static constexpr std::string_view kKind = "show-plan";
  static constexpr CallRules kRules = kLooks;
  using Reply = Plan;

  MUSTER_FIELDS()
};

}  // namespace muster::protocol
