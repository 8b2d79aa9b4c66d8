#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/health_api.h"
#include "client/policy_api.h"
#include "client/web_api.h"
#include "store/records.h"

/// All that can be asked of a cluster. A client makes one call at a time, and gets one reply. Add
/// members, enumerators and alternatives only at the end, so that releases can be mixed.
namespace muster::client {

inline constexpr std::size_t kMaxCallBytes = 4 * kMiB;
inline constexpr std::size_t kMaxStepInputBytes = 1 * kMiB;

using JobNames = std::vector<request::JobName>;

/// Gives Submitted.
struct Submit {
  std::string token;  ///< A second call with the same one gives the first one's job.
  request::Job request;
  request::Payload payload;
  MUSTER_FIELDS(token, request, payload)
};

/// Gives JobPage.
struct ListJobs {
  JobNames jobs;  ///< Empty for every job.
  bool with_history = false;
  std::optional<store::UserId> user;
  std::optional<std::uint64_t> last;  ///< Only among so many of the latest ids.
  JobId after{};
  /// Only the jobs that ended then or later, in order of end. `after` settles those that ended
  /// then.
  std::optional<Instant> ended_since;
  MUSTER_FIELDS(jobs, with_history, user, last, after, ended_since)
};

/// Gives Done once they are all over.
struct Wait {
  JobNames jobs;
  MUSTER_FIELDS(jobs)
};

/// Gives Done. Does nothing if any of the jobs is unknown, or is not the caller's.
struct Act {
  enum class Verb : std::uint8_t { kCancel, kHold, kRelease, kRequeue, kSignal, kForce };

  Verb verb{};
  JobNames jobs;
  int signal = 0;
  request::Audience audience{};
  Strings avoid_nodes;  ///< For kRequeue.
  MUSTER_FIELDS(verb, jobs, signal, audience, avoid_nodes)
};

/// Gives Done. Whatever `stated` states replaces that part of each pending job's request.
struct Change {
  /// Those that can be emptied, which `stated` has no way to say.
  enum class Part : std::uint8_t {
    kComment,
    kFeatures,
    kOnlyNodes,
    kExcludedNodes,
    kDependencies,
    kBooking
  };

  JobNames jobs;
  request::Job stated;
  std::optional<std::uint32_t> nice;
  std::vector<Part> cleared;
  MUSTER_FIELDS(jobs, stated, nice, cleared)
};

/// Gives Explanation. Of an array, it takes the element that most needs one.
struct Explain {
  request::JobName job;
  MUSTER_FIELDS(job)
};

/// Gives the Payload.
struct ShowScript {
  request::JobName job;
  MUSTER_FIELDS(job)
};

/// Gives NodeList.
struct ListNodes {
  MUSTER_FIELDS()
};

/// Gives Done.
struct MarkNodes {
  enum class Mark : std::uint8_t { kDrained, kResumed, kPoweredOff };

  Mark mark{};
  Strings nodes;
  std::string reason;
  MUSTER_FIELDS(mark, nodes, reason)
};

/// Runs a command inside a job, on one of its nodes. Gives StepEnded.
struct RunStep {
  std::string token;  ///< A second call with the same one waits for the first one's command.
  request::JobName job;
  std::optional<store::Attempt> attempt;  ///< So that a stale attempt cannot reach a later one.
  std::string node;
  Strings arguments;
  std::string input;
  bool is_bare = false;  ///< With only the variables that describe the node.
  MUSTER_FIELDS(token, job, attempt, node, arguments, input, is_bare)
};

/// Each gives Done.
struct Reload {
  MUSTER_FIELDS()
};
struct ShutDown {
  MUSTER_FIELDS()
};

/// Gives StepNoted. Records that a step begins, or if `step.ended` is set, how it has ended.
struct NoteStep {
  request::JobName job;
  store::Step step;
  MUSTER_FIELDS(job, step)
};

/// Gives Description.
struct Describe {
  MUSTER_FIELDS()
};

using Call = std::variant<Submit, ListJobs, Wait, Act, Change, Explain, ShowScript, ListNodes,
                          MarkNodes, RunStep, Reload, ShutDown, NoteStep, Describe, ListEvents,
                          Book, Unbook, ListBookings, ReportUsage, ShowPlan, AddNote, ShowHealth,
                          CheckNodes, ManagePass, WithPass, ReadOutput, SurveyJobs>;

struct Refused {
  std::string cause;
  std::string place;
  std::string remedy;
  bool is_passing = false;  ///< Nothing was done, and the same call may succeed shortly.
  Error::Kind kind{};
  MUSTER_FIELDS(cause, place, remedy, is_passing, kind)
};

struct Done {
  std::uint64_t count = 0;  ///< Of the jobs or nodes to which it made a difference.
  MUSTER_FIELDS(count)
};

struct Submitted {
  JobId id{};
  Strings warnings;
  MUSTER_FIELDS(id, warnings)
};

struct JobView {
  store::JobRecord job;
  std::string reason;  ///< Why it waits, or how it ended.
  Obstacle obstacle = Obstacle::kNone;
  std::optional<Priority> priority;  ///< Of a job that could start if there were room.
  MUSTER_FIELDS(job, reason, obstacle, priority)
};

/// In order of id, and without events.
struct JobPage {
  std::vector<JobView> jobs;
  std::optional<JobId> more_after;
  std::optional<Instant> more_since;  ///< The next page's `ended_since`.
  MUSTER_FIELDS(jobs, more_after, more_since)
};

struct Explanation {
  JobView view;
  Strings details;
  std::optional<Instant> expected_start;
  std::vector<request::JobName> waits_for;
  MUSTER_FIELDS(view, details, expected_start, waits_for)
};

struct NodeView {
  std::string name;
  std::string state;
  std::string reason;
  schedule::Resources total;
  schedule::Resources used;
  Strings features;
  Strings queues;
  std::vector<JobId> jobs;
  std::string unenforced;
  std::vector<CheckView> checks;
  std::optional<std::int64_t> millidegrees;  ///< Celsius, at its hottest sensor.
  MUSTER_FIELDS(name, state, reason, total, used, features, queues, jobs, unenforced, checks,
                millidegrees)
};

struct NodeList {
  std::vector<NodeView> nodes;
  MUSTER_FIELDS(nodes)
};

struct StepEnded {
  std::string token;
  ExitStatus status;
  std::string output;  ///< The first MiB or so of each.
  std::string errors;
  MUSTER_FIELDS(token, status, output, errors)
};

struct StepNoted {
  std::uint32_t number = 0;
  MUSTER_FIELDS(number)
};

struct QueueView {
  std::string name;
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::int32_t priority = 0;
  MUSTER_FIELDS(name, default_time, max_time, priority)
};

struct Description {
  std::string controller;
  std::vector<QueueView> queues;  ///< The first is the default.
  JobId last_id{};
  std::uint32_t max_jobs = 0;
  MUSTER_FIELDS(controller, queues, last_id, max_jobs)
};

using Reply = std::variant<Refused, Done, Submitted, JobPage, Explanation, request::Payload,
                           NodeList, StepEnded, StepNoted, Description, EventPage, Booked,
                           BookingList, UsageReport, Plan, HealthReport, Pass, Document, JobSurvey>;

inline Refused refusal(Error error, bool is_passing = false) {
  return {std::move(error.cause), std::move(error.place), std::move(error.remedy), is_passing,
          error.kind};
}

std::string encode_call(const Call& call);
std::string encode_reply(const Reply& reply);
std::optional<Call> decode_call(std::string_view frame);
std::optional<Reply> decode_reply(std::string_view frame);

}  // namespace muster::client
