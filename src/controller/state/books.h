#pragma once

#include <map>
#include <set>

#include "controller/state/shelf.h"
#include "store/records.h"

namespace muster::controller {

/// The ids that a name stands for: one job's, or those of all of an array's elements.
struct IdRange {
  JobId own{};
  JobId first{};
  JobId last{};

  bool is_array() const { return own != first; }
};

inline JobId next(JobId id) { return JobId{number(id) + 1}; }

/// The records: in memory those of jobs that are not over, and in the archive the rest. Whatever is
/// edited stays in memory until it has been saved.
class Books {
 public:
  Books(const store::Archive& archive, store::Snapshot snapshot);

  const store::Archive& archive() const { return archive_; }
  JobId last_id() const { return last_id_; }
  const std::map<JobId, store::JobRecord>& jobs() const { return jobs_; }

  /// Null unless it is in memory.
  const store::JobRecord* at_hand(JobId id) const;
  std::optional<store::JobRecord> job(JobId id) const;
  std::optional<store::ArrayRecord> array(JobId id) const;
  Result<IdRange> resolve(const request::JobName& name) const;

  /// In order of id, and each once.
  Result<std::vector<IdRange>> resolve_all(std::span<const request::JobName> names) const;

  /// Of a job, or of all of an array.
  bool is_over(JobId id) const;

  std::optional<request::Payload> payload(JobId submission) const;
  std::optional<JobId> submission_with(store::UserId user, const std::string& token) const;

  /// In order, whether or not they have been saved.
  std::vector<store::Ending> endings_after(store::Ending last, std::optional<store::UserId> user,
                                           std::size_t most) const;

  /// How many jobs are not over.
  std::size_t count() const { return count_; }
  std::size_t count(store::UserId user) const;

  /// Makes a job, or an array of them, after `model`.
  IdRange add(store::JobRecord model, std::string token, request::Payload payload);

  /// Each must exist.
  store::JobRecord& edit(JobId id);
  store::ArrayRecord& edit_array(JobId id);

  /// Keeps the counts, and those of the job's array, in step.
  void set_state(store::JobRecord& job, store::JobState state);

  const store::NodeRecord& node(const std::string& name);
  store::NodeRecord& edit_node(const std::string& name);

  /// With only the number, for a user who has not been looked up.
  schedule::Person person(UserId user) const;

  Shelf<UserId, schedule::Person> people;
  Shelf<store::BookingId, store::Booking> bookings;
  Shelf<std::tuple<std::string, std::string, UserId>, store::UsageRecord> usage;
  Shelf<std::string, store::SavingRecord> savings;

  void post(store::Mail mail) { mail_.push_back(std::move(mail)); }
  void log(store::LogEntry entry) { log_.push_back(std::move(entry)); }

  store::Changes changes() const;
  void on_saved();

 private:
  const store::Archive& archive_;
  JobId last_id_;
  std::map<JobId, store::JobRecord> jobs_;
  std::map<std::string, store::NodeRecord> nodes_;
  std::map<store::UserId, std::size_t> counts_;
  std::size_t count_ = 0;

  std::set<JobId> edited_jobs_;
  std::set<std::string> edited_nodes_;
  std::map<JobId, store::ArrayRecord> edited_arrays_;
  std::map<JobId, store::Submission> submissions_;
  std::vector<store::Mail> mail_;
  std::vector<store::LogEntry> log_;
};

/// Roughly what a request's texts and lists take in memory.
std::size_t weight_of(const request::Job& job);

/// Adds to a job's history, of which only so much is kept.
void note(store::JobRecord& job, Instant now, std::string text);

}  // namespace muster::controller
