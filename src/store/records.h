#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/signals.h"
#include "health/reading.h"
#include "request/job.h"
#include "schedule/accounts.h"
#include "schedule/placement.h"
#include "verdict/verdict.h"

/// What a cluster remembers. These are stored as they are laid out, and must open in every later
/// release: add members and enumerators only at the end.
namespace muster::store {

using muster::UserId;

/// Rises each time a job is given nodes.
enum class Attempt : std::uint32_t {};

enum class JobState : std::uint8_t {
  kPending,
  kRunning,
  kSuspended,
  kCompleted,
  kFailed,
  kCancelled
};

std::string_view label(JobState state);
inline bool is_over(JobState state) { return state >= JobState::kCompleted; }

/// Why a running job's nodes are being given back.
enum class Stop : std::uint8_t {
  kNone,
  kFinished,  ///< Its script has ended.
  kCancelled,
  kRequeued,
  kNodeLost,
  kNodeBroken,    ///< A node could not start it, and has been drained.
  kNodeUnsuited,  ///< A node could not start it, though it may start others.
  kUserUnknown,
  kPreempted,
  kContinued,  ///< It has reached its time limit, and asked to go on.
};

/// One node's part in an attempt. The script runs on the first.
struct Seat {
  std::string node;
  std::uint32_t tasks = 0;
  schedule::Resources resources;
  bool is_released = false;
  MUSTER_FIELDS(node, tasks, resources, is_released)
};

struct Usage {
  Duration cpu_time{};
  std::uint64_t peak_memory_bytes = 0;  ///< On any one node.
  MUSTER_FIELDS(cpu_time, peak_memory_bytes)
};

struct Event {
  Instant at;
  std::string text;
  MUSTER_FIELDS(at, text)
};

/// One srun of a job.
struct Step {
  std::uint32_t number = 0;
  std::string token;  ///< The client's, so that a retry makes no second step.
  std::string name;
  std::string nodes;  ///< Folded.
  std::uint32_t node_count = 0;
  std::uint32_t tasks = 0;
  std::uint32_t cpus = 0;
  Instant started;
  std::optional<Instant> ended;  ///< Never set if its srun was killed.
  ExitStatus status;

  MUSTER_FIELDS(number, token, name, nodes, node_count, tasks, cpus, started, ended, status)
};

/// A verdict in one line.
struct Finding {
  verdict::Cause cause = verdict::Cause::kNone;
  std::string summary;
  MUSTER_FIELDS(cause, summary)
};

/// How fast a running job is let go, and with it the clock of its time limit.
enum class Pace : std::uint8_t { kFull, kHalf, kFrozen };

/// The part of `length` that does not count at that pace.
inline Duration discount(Pace pace, Duration length) {
  return pace == Pace::kFull ? 0ms : pace == Pace::kHalf ? length / 2 : length;
}

/// A frozen job's record stays kRunning. It is shown as kSuspended.
struct Pacing {
  Pace pace = Pace::kFull;
  std::string why;
  Instant since;
  Duration given_before{};

  /// What has been added to its time limit.
  Duration given(Instant now) const {
    return given_before + discount(pace, std::max(now - since, 0ms));
  }
  MUSTER_FIELDS(pace, why, since, given_before)
};

struct JobRecord {
  JobId id{};
  request::JobName name;  ///< Its id is the submission's: the array's, or else the job's own.
  UserId user{};
  request::Job request;  ///< With the defaults filled in, and without the array's indices.
  JobState state = JobState::kPending;
  Instant submitted;
  std::optional<Instant> started;
  std::optional<Instant> ended;

  std::vector<request::Dependency> unmet;  ///< These name each job by its own id.
  bool has_begun = false;  ///< It has started at some time, or has ended without starting.
  bool is_forced = false;
  bool is_held_by_admin = false;
  Strings avoided_nodes;
  std::uint32_t failed_starts = 0;
  std::uint32_t restarts = 0;  ///< How often its script may have run before.
  std::uint32_t node_losses = 0;

  Attempt attempt{};
  std::vector<Seat> seats;
  bool is_launched = false;  ///< Whether the first node may have been told to run the script.
  Stop stop = Stop::kNone;
  std::optional<ExitStatus> status;
  Finding finding;   ///< By what Muster saw. While it is pending, why it is held.
  Finding from_log;  ///< By its log, and so for its owner's eyes only.
  Usage usage;
  std::vector<Event> events;
  std::vector<Step> steps;  ///< The latest ones of the latest attempt.

  std::optional<Instant> queued;  ///< Since when it has been free to start.
  std::string group;              ///< To which its latest attempt is charged.
  bool has_default_limit = false;
  std::optional<Duration> uncut_limit;  ///< If it was cut to fit a booking; 0 for none.
  std::optional<Instant> gives_way_at;  ///< It has had its warning, and is stopped then.
  std::uint32_t continuations = 0;
  Pacing pacing;

  MUSTER_FIELDS(id, name, user, request, state, submitted, started, ended, unmet, has_begun,
                is_forced, is_held_by_admin, avoided_nodes, failed_starts, restarts, node_losses,
                attempt, seats, is_launched, stop, status, finding, from_log, usage, events, steps,
                queued, group, has_default_limit, uncut_limit, gives_way_at, continuations, pacing)
};

/// The log's word, if it has one.
const Finding& best_finding(const JobRecord& job);

Strings nodes_of(const JobRecord& job);
std::uint64_t cpus_of(const JobRecord& job);

/// Whether a running job is shown as suspended.
inline bool is_frozen(const JobRecord& job) {
  return job.pacing.pace == Pace::kFrozen && job.stop == Stop::kNone;
}

/// For how long its latest attempt has run, less the time that it was given back.
Duration elapsed(const JobRecord& job, Instant now);

/// The share of its CPUs' time that a job which has ended made use of.
std::optional<double> efficiency(const JobRecord& job);

struct ArrayRecord {
  JobId id{};
  std::uint32_t size = 0;
  std::uint32_t unfinished = 0;
  std::uint32_t unsuccessful = 0;
  std::uint32_t begun = 0;
  bool has_started = false;
  MUSTER_FIELDS(id, size, unfinished, unsuccessful, begun, has_started)
};

/// What is wrong with a host, and what Muster has done about it.
struct HostCare {
  struct Fault {
    health::Reading reading;
    bool is_announced = false;
    MUSTER_FIELDS(reading, is_announced)
  };

  std::map<std::string, Fault> faults;
  std::string drained_by_check;  ///< Set only while the drain is that check's to undo.
  health::Need heat = health::Need::kNothing;
  std::uint32_t reboots = 0;
  Instant last_reboot;
  std::optional<Instant> first_seen;
  std::optional<std::int64_t> corrected_errors;  ///< Empty if its memory counts none.
  MUSTER_FIELDS(faults, drained_by_check, heat, reboots, last_reboot, first_seen, corrected_errors)
};

struct NodeRecord {
  std::string name;
  std::string boot;  ///< Changes whenever the node forgets what it was running.
  std::optional<schedule::Resources> hardware;
  std::string unenforced;
  std::optional<std::string> drained_for;
  std::optional<UserId> drained_by;  ///< Empty if Muster did it.
  bool is_off = false;
  std::optional<Instant> asleep_since;  ///< If Muster has switched it off, and so may wake it.
  HostCare care;
  MUSTER_FIELDS(name, boot, hardware, unenforced, drained_for, drained_by, is_off, asleep_since,
                care)
};

struct Submission {
  JobId id{};
  UserId user{};
  std::string token;  ///< The client's, so that a retry makes no second job.
  Instant at;
  request::Payload payload;
};

struct Mail {
  std::string id;
  std::string to;  ///< Empty for the site's command for alerts.
  std::string subject;
  std::string body;
  Instant written;
  bool is_alert = false;
  MUSTER_FIELDS(id, to, subject, body, written, is_alert)
};

enum class BookingId : std::uint64_t {};

/// Nodes set aside for a time: for a user, for a group, or for maintenance and so for nobody.
struct Booking {
  enum class State : std::uint8_t {
    kHeld,
    kCancelled,
    kReleased,  ///< Nobody came.
    kOver,
  };

  BookingId id{};               ///< 0 for maintenance, which is in the configuration.
  std::optional<UserId> owner;  ///< Empty for maintenance.
  std::string group;            ///< If set, its members may use it too.
  std::string name;
  Strings nodes;
  Instant from;
  Instant until;
  State state = State::kHeld;
  bool was_used = false;
  std::string token;             ///< The client's, so that a retry makes no second booking.
  bool takes_any_nodes = false;  ///< Then one that fails is replaced.
  MUSTER_FIELDS(id, owner, group, name, nodes, from, until, state, was_used, token, takes_any_nodes)
};

/// What one user's ended attempts have held for one group, in a month of the site's calendar.
struct UsageRecord {
  std::string month;
  std::string group;
  UserId user{};
  double cpu_seconds = 0;
  std::uint64_t jobs = 0;
  schedule::FadingUsage for_fair_share;
  MUSTER_FIELDS(month, group, user, cpu_seconds, jobs, for_fair_share)
};

/// For the nodes that have been woken again.
struct SavingRecord {
  std::string month;
  double node_hours_off = 0;
  double kwh = 0;
  MUSTER_FIELDS(month, node_hours_off, kwh)
};

/// A line of the operations log.
struct LogEntry {
  enum class Level : std::uint8_t { kInfo, kWarning, kAlert };

  std::uint64_t id = 0;  ///< Given by the store. Rises with time.
  Instant at;
  Level level = Level::kInfo;
  std::string topic;  ///< One word, such as "power", or a check's name.
  Strings nodes;
  std::string text;
  std::optional<UserId> by;  ///< Empty if Muster wrote it.
  std::string failed_part;   ///< Set if it counts in the reliability report.
  std::uint32_t failures = 0;

  /// Otherwise it goes once the log is too long.
  bool is_kept() const { return topic == "note" || failures != 0; }
  MUSTER_FIELDS(id, at, level, topic, nodes, text, by, failed_part, failures)
};

inline constexpr auto kLevelNames = std::to_array<std::string_view>({"info", "warning", "alert"});

inline std::string_view label(LogEntry::Level level) {
  return kLevelNames.at(number(std::min(level, LogEntry::Level::kAlert)));
}

/// What a controller starts from: all that is not over.
struct Snapshot {
  JobId last_id{};
  std::vector<JobRecord> jobs;
  std::vector<NodeRecord> nodes;
  std::vector<Mail> mail;
  std::vector<schedule::Person> people;
  std::vector<Booking> bookings;  ///< And the latest of those that are over.
  std::vector<UsageRecord> usage;
  std::vector<SavingRecord> savings;
};

/// Saved together, or not at all.
struct Changes {
  std::vector<const Submission*> submissions;
  std::vector<const JobRecord*> jobs;
  std::vector<const ArrayRecord*> arrays;
  std::vector<const NodeRecord*> nodes;
  std::vector<Mail> mail;
  std::vector<LogEntry> log;
  std::vector<const schedule::Person*> people;
  std::vector<const Booking*> bookings;
  std::vector<const UsageRecord*> usage;
  std::vector<const SavingRecord*> savings;

  bool empty() const {
    return jobs.empty() && arrays.empty() && nodes.empty() && mail.empty() && log.empty() &&
           people.empty() && bookings.empty() && usage.empty() && savings.empty();
  }
};

/// A place in the order in which jobs ended.
struct Ending {
  Instant at;
  JobId job{};
  friend auto operator<=>(const Ending&, const Ending&) = default;
};

/// All that has been saved.
class Archive {
 public:
  virtual ~Archive() = default;
  virtual std::optional<JobRecord> job(JobId id) const = 0;
  virtual std::optional<ArrayRecord> array(JobId id) const = 0;
  virtual std::optional<request::Payload> payload(JobId submission) const = 0;
  virtual std::optional<JobId> submission_with(UserId user, std::string_view token) const = 0;
  virtual std::vector<Ending> endings_after(Ending last, std::optional<UserId> user,
                                            std::size_t most) const = 0;

  /// The newest entries whose ids lie strictly between the two, newest first.
  virtual std::vector<LogEntry> log_between(std::uint64_t after, std::uint64_t before,
                                            std::size_t most) const = 0;
};

}  // namespace muster::store
