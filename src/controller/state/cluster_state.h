#pragma once

#include <functional>
#include <map>
#include <set>

#include "controller/state/dirty_map.h"
#include "controller/state/samples.h"
#include "store/records.h"

namespace muster::controller {

/// The ids that a name stands for: one job's, or those of all of an array's elements.
struct IdRange {
  JobId own{};
  JobId first{};
  JobId last{};
  bool is_array() const { return own != first; }
};

/// The parts of a request that decide which limits on submitted jobs count it.
struct RequestClass {
  UserId user{};
  std::string account;
  Strings queues;  ///< Each that it may run in.
  std::string qos;

  static RequestClass of(UserId user, const model::JobSpec& spec) {
    return {user, spec.account,
            spec.queue_choices.empty() ? Strings{spec.queue} : spec.queue_choices, spec.qos};
  }
  friend auto operator<=>(const RequestClass&, const RequestClass&) = default;
};

/// What a client is told of a failed read, which must never pass for a record that does not exist.
Error unreadable(const Error& error);

/// The cluster's records. Jobs that are not over are in memory, and the rest are in the archive.
/// Whatever has changed stays in memory until it has been saved.
class ClusterState {
 public:
  ClusterState(const store::Archive& archive, store::Snapshot snapshot);

  const store::Archive& archive() const { return archive_; }
  JobId last_id() const { return last_id_; }

  /// When the controller before this one was last known to be running.
  std::optional<Instant> last_alive() const { return last_alive_; }

  // These read only memory.
  const std::map<JobId, model::Job>& live_jobs() const { return jobs_; }
  const model::Job* find_live(JobId id) const;
  const model::Job& live(JobId id) const { return jobs_.at(id); }
  const model::ArrayCounts* find_live_array(JobId id) const;
  bool is_over(JobId job_or_array) const;

  /// The submissions of this job's owner that have a job of its name that is not over, each with
  /// the count of those jobs. `job` must not be over.
  const std::map<JobId, std::uint32_t>& namesakes_of(const model::Job& job) const;

  /// How many jobs are not over.
  std::size_t count() const { return count_; }
  std::size_t count(UserId user) const;

  /// `listener` is told whenever the number of such jobs of some class rises or falls.
  using CountListener = std::function<void(const RequestClass&, std::int64_t change)>;
  void set_count_listener(CountListener listener) { on_count_ = std::move(listener); }

  // These may read the archive, which can fail.
  Result<model::Job> job(JobId id) const;
  store::Lookup<model::ArrayCounts> array(JobId id) const;
  Result<model::Payload> payload(JobId submission) const;
  store::Lookup<JobId> submission_with(UserId user, const std::string& token) const;
  Result<std::vector<model::JobEvent>> history(JobId id, std::size_t most) const;
  Result<IdRange> resolve(const model::JobName& name) const;

  /// In order of id, and each once.
  Result<std::vector<IdRange>> resolve_all(std::span<const model::JobName> names) const;

  /// Makes a job, or one for each of `indices`. Gives the submission its id.
  IdRange add(store::Submission submission, std::span<const std::uint32_t> indices,
              const std::vector<model::Dependency>& unmet);

  /// Makes a pending job, with no script, for one that a node runs and the restored backup lacks.
  void add_unknown(JobId id, UserId user, model::JobSpec spec, Instant at);

  /// Brings a job that is over back into memory, so that an event can be applied to it.
  Result<void> recall(const model::Job& job);

  /// The one way to change a job, which must be in memory. Adds the event to its history, and keeps
  /// the counts in step. Says whether the job's state allowed the event.
  bool apply(JobId id, Instant at, model::event::Any event);

  /// What the attempt has used on the nodes that it has released.
  Result<model::Profile> profile(protocol::AttemptId id) const;

  /// Adds a node's part to that. The job must be changed too.
  void add_profile(protocol::AttemptId id, const model::Profile& part);

  Samples samples;

  const store::ClusterRecord& cluster() const { return cluster_; }
  store::ClusterRecord& edit_cluster();

  bool has_met_an_agent() const;

  /// No id up to this one will be given to a new job.
  void skip_ids_to(JobId id);

  /// Whether an agent that last served this epoch may have run what the restored queue lacks.
  bool is_before_restore(std::uint64_t epoch) const { return epoch < cluster_.restored_at; }

  /// Whether a node that has not reported since a restore may have run the job.
  bool awaits_unheard_nodes(const model::Job& job) const {
    return !cluster_.unheard.empty() && job.id <= cluster_.last_restored;
  }

  const store::NodeRecord& node(const std::string& name);
  store::NodeRecord& edit_node(const std::string& name);

  /// Gives only the user's id if they have not been looked up.
  schedule::UserInfo user_info(UserId user) const;

  DirtyMap<UserId, schedule::UserInfo> users;
  DirtyMap<model::BookingId, model::Booking> bookings;
  DirtyMap<std::tuple<std::string, std::string, UserId>, store::UsageRecord> usage;
  DirtyMap<std::string, model::EnergySaving> savings;
  DirtyMap<Instant, model::CapacityRecord> capacity;  ///< For each hour.

  void post(store::Mail mail) { mail_.push_back(std::move(mail)); }
  void log(model::LogEntry entry) { log_.push_back(std::move(entry)); }

  store::Changes changes() const;
  void on_saved();

 private:
  store::Lookup<model::Job> find(JobId id) const;
  Result<IdRange> find_element(const model::ArrayCounts& array, const model::JobName& name) const;
  void enter(store::Submission submission, std::span<const std::uint32_t> indices,
             const std::vector<model::Dependency>& unmet);
  void update_counts(const model::Job& job, model::JobState before, bool had_begun);
  void count_spec(const model::Job& job, const model::JobSpec& spec, bool is_added);
  void note_step(const model::Job& job, const model::event::Any& event);

  const store::Archive& archive_;
  JobId last_id_;
  std::optional<Instant> last_alive_;
  store::ClusterRecord cluster_;
  bool has_cluster_changed_ = false;
  std::map<JobId, model::Job> jobs_;
  DirtyMap<JobId, model::ArrayCounts> arrays_;
  std::map<std::string, store::NodeRecord> nodes_;
  std::map<UserId, std::size_t> counts_;
  CountListener on_count_ = [](const RequestClass&, std::int64_t) {};
  std::size_t count_ = 0;
  std::map<std::pair<UserId, std::string>, std::map<JobId, std::uint32_t>> namesakes_;

  std::map<JobId, std::size_t> changed_jobs_;  ///< With the position of the first changed attempt.
  std::set<std::string> changed_nodes_;
  std::map<JobId, store::Submission> submissions_;
  std::vector<store::ChangedStep> steps_;
  std::map<protocol::AttemptId, store::ProfileRecord> profiles_;
  std::vector<store::NewEvent> events_;
  std::vector<store::Mail> mail_;
  std::vector<model::LogEntry> log_;
};

}  // namespace muster::controller
