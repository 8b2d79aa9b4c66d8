#pragma once

#include <functional>

#include "health/reading.h"
#include "model/booking.h"
#include "model/capacity.h"
#include "model/job_event.h"
#include "model/log_entry.h"
#include "model/profile.h"
#include "os/network.h"
#include "schedule/accounts.h"

/// What a controller saves beside its jobs, and how it reads all of that back.
namespace muster::store {

/// What is wrong with a host, and what Muster has done about it.
struct HealthRecord {
  struct Fault {
    health::Reading reading;
    bool is_announced = false;
    MUSTER_FIELDS({1, reading}, {2, is_announced})
  };

  std::map<std::string, Fault> faults;
  std::string drained_by_check;  ///< The check that drained the node, while it may undo that.
  health::Need heat = health::Need::kNothing;
  std::uint32_t reboots = 0;
  Instant last_reboot;
  std::optional<Instant> first_seen;
  std::optional<std::int64_t> corrected_errors;  ///< Empty if its memory counts none.
  MUSTER_FIELDS({1, faults}, {2, drained_by_check}, {3, heat}, {4, reboots}, {5, last_reboot},
                {6, first_seen}, {7, corrected_errors})
};

/// What a node's keepers may do without the controller.
struct LeaseTerms {
  Duration silence{};  ///< Once it has been so long unheard, its lease has surely run out.
  Strings witnesses;   ///< With none, it never does.
  friend bool operator==(const LeaseTerms&, const LeaseTerms&) = default;
  MUSTER_FIELDS({1, silence}, {2, witnesses})
};

/// Which cluster's queue this is.
struct ClusterRecord {
  std::string id;
  std::uint64_t epoch = 0;
  std::uint64_t restored_at = 0;  ///< The epoch that began with the latest restore.
  bool is_recovering = false;     ///< It has been restored, and the nodes have yet to report.
  JobId skipped_to{};             ///< No id up to this is given to a new job.
  Strings unheard;                ///< The nodes that have not reported since the restore.
  JobId last_restored{};          ///< Jobs up to this one wait for those nodes.
  Strings stopped_queues;
  Strings closed_queues;
  MUSTER_FIELDS({1, id}, {2, epoch}, {3, restored_at}, {4, is_recovering}, {5, skipped_to},
                {6, unheard}, {7, last_restored}, {8, stopped_queues}, {9, closed_queues})
};

/// An administrator's order to reboot a node once it is idle.
struct RebootOrder {
  std::string reason;
  bool drains = false;   ///< The node takes no new job while it waits.
  bool resumes = false;  ///< Afterwards an administrator's drain is undone too.
  bool has_begun = false;
  bool has_been_off = false;
  MUSTER_FIELDS({1, reason}, {2, drains}, {3, resumes}, {4, has_begun}, {5, has_been_off})
};

struct NodeRecord {
  std::string name;
  std::string boot;  ///< Changes whenever the node forgets what it was running.
  std::optional<resource::Amounts> hardware;
  std::string unenforced;
  std::optional<std::string> drained_for;
  std::optional<UserId> drained_by;  ///< Empty if Muster did it.
  bool is_off = false;
  std::optional<Instant> asleep_since;  ///< If Muster has switched it off, and so may wake it.
  HealthRecord health;
  resource::Geometry geometry;
  Strings gpu_types;                ///< Of the GPUs that were found, in order.
  std::vector<LeaseTerms> terms;    ///< Its keepers have any of these. Empty if that is not known.
  os::Addresses witness_addresses;  ///< Set while it is a witness.
  std::optional<RebootOrder> reboot;
  std::string version;
  MUSTER_FIELDS({1, name}, {2, boot}, {3, hardware}, {4, unenforced}, {5, drained_for},
                {6, drained_by}, {7, is_off}, {8, asleep_since}, {9, health}, {10, geometry},
                {11, gpu_types}, {12, terms}, {13, witness_addresses}, {14, reboot}, {15, version})
};

struct Submission {
  JobId id{};
  UserId user{};
  std::string token;  ///< The client chooses it, so that a retry makes no second job.
  Instant at;
  std::shared_ptr<const model::JobSpec> spec;
  std::optional<model::Payload> payload;  ///< A job that was adopted from its nodes has none.
};

struct Mail {
  std::string id;
  std::string to;  ///< Empty for the site's command for alerts.
  std::string subject;
  std::string body;
  Instant written;
  bool is_alert = false;
  MUSTER_FIELDS({1, id}, {2, to}, {3, subject}, {4, body}, {5, written}, {6, is_alert})
};

/// What one user's ended attempts have held for one group, in a month of the site's calendar.
struct UsageRecord {
  std::string month;
  std::string group;
  UserId user{};
  double cpu_seconds = 0;
  std::uint64_t jobs = 0;
  schedule::DecayedUsage for_fair_share;
  double billed_seconds = 0;
};

/// What a controller starts from: all that is not over.
struct Snapshot {
  JobId last_id{};
  std::optional<Instant> last_alive;  ///< When a controller was last known to be running.
  std::vector<model::Job> jobs;
  std::vector<model::ArrayCounts> arrays;
  std::vector<NodeRecord> nodes;
  std::vector<Mail> mail;
  std::vector<schedule::UserInfo> users;
  std::vector<model::Booking> bookings;  ///< With the latest of those that are over.
  std::vector<UsageRecord> usage;
  std::vector<model::EnergySaving> savings;
  ClusterRecord cluster;
  std::vector<model::CapacityRecord> capacity;
};

struct ChangedJob {
  const model::Job* job = nullptr;
  std::size_t first_attempt = 0;  ///< The attempts before this position are saved already.
};

struct ChangedStep {
  JobId job{};
  model::AttemptNumber attempt{};
  model::Step step;
};

struct ProfileRecord {
  JobId job{};
  model::AttemptNumber attempt{};
  model::Profile profile;
};

struct NewEvent {
  JobId job{};
  std::uint32_t number = 0;  ///< In the job's history, from 1.
  model::JobEvent event;
};

/// Saved together, or not at all.
struct Changes {
  std::vector<const Submission*> submissions;
  std::vector<ChangedJob> jobs;
  std::span<const ChangedStep> steps;
  std::vector<const ProfileRecord*> profiles;  ///< Each comes with a change to its job.
  std::span<const NewEvent> events;
  std::vector<const model::ArrayCounts*> arrays;
  std::vector<const NodeRecord*> nodes;
  std::vector<Mail> mail;
  std::vector<model::LogEntry> log;
  std::vector<const schedule::UserInfo*> users;
  std::vector<const model::Booking*> bookings;
  std::vector<const UsageRecord*> usage;
  std::vector<const model::EnergySaving*> savings;
  std::vector<const model::CapacityRecord*> capacity;
  const ClusterRecord* cluster = nullptr;

  bool empty() const {
    return jobs.empty() && arrays.empty() && nodes.empty() && mail.empty() && log.empty() &&
           users.empty() && bookings.empty() && usage.empty() && savings.empty() &&
           capacity.empty() && cluster == nullptr;
  }
};

/// Chooses among the jobs that are over.
struct HistoryQuery {
  JobId after{};
  JobId last{};
  Instant ended_since;
  std::optional<UserId> user;
  bool with_steps = false;
};

/// As much of a job that is over as is quick to read.
struct JobEnd {
  JobId job{};
  JobId submission{};
  model::JobState state{};
};

/// A record that may not exist. An error means that we could not find out.
template <class Record>
using Lookup = Result<std::optional<Record>>;

/// All that has been saved.
class Archive {
 public:
  virtual ~Archive() = default;

  virtual Lookup<model::Job> job(JobId id) const = 0;
  virtual Lookup<model::ArrayCounts> array(JobId id) const = 0;
  virtual Lookup<model::Payload> payload(JobId submission) const = 0;
  virtual Lookup<JobId> submission_with(UserId user, std::string_view token) const = 0;

  /// The ids that a name stands for in an array that was imported from Slurm. They follow no order,
  /// and the array has no counts.
  virtual Result<std::vector<JobId>> imported_elements(const model::JobName& /*name*/) const {
    return std::vector<JobId>();
  }

  /// The latest kMostStepsHeld, oldest first. A job comes with those of its current attempt only.
  virtual Result<std::vector<model::Step>> steps(JobId job, model::AttemptNumber attempt) const = 0;

  virtual Lookup<model::Profile> profile(JobId job, model::AttemptNumber attempt) const = 0;

  /// The latest `most` events of a job's history, oldest first.
  virtual Result<std::vector<model::JobEvent>> history(JobId job, std::size_t most) const = 0;

  /// In order of id, until `visit` gives false.
  virtual Result<void> for_each_ended(
      const HistoryQuery& query, const std::function<bool(const model::Job&)>& visit) const = 0;

  /// The latest to end comes first, until `visit` gives false.
  virtual Result<void> for_each_end(Instant since, std::optional<UserId> user,
                                    const std::function<bool(const JobEnd&)>& visit) const = 0;

  /// The newest entries whose ids lie strictly between the two, newest first.
  virtual Result<std::vector<model::LogEntry>> log_between(std::uint64_t after,
                                                           std::uint64_t before,
                                                           std::size_t most) const = 0;

  /// The latest entries that come before this time and id, latest first.
  virtual Result<std::vector<model::LogEntry>> log_before(Instant at, std::uint64_t id,
                                                          std::size_t most) const = 0;
};

}  // namespace muster::store
