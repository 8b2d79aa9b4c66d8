#pragma once

#include <memory>
#include <string>

#include "os/fd.h"
#include "store/database.h"
#include "store/records.h"

namespace muster::store {

/// The queue and its history, in one SQLite file in WAL mode. One process has it at a time, and so
/// it needs no shared memory, and works on NFS.
class Store final : public Archive {
 public:
  using Say = std::function<void(const std::string& note)>;

  /// Opens or makes `folder`/queue.db, and migrates one of an earlier format. Refuses one that is
  /// in use, empty, or from a later release.
  static Result<std::unique_ptr<Store>> open(const std::string& folder, const Say& say = {});

  Result<Snapshot> load() const;

  /// Its id is empty until one has been saved.
  Result<ClusterRecord> cluster() const;

  struct Piece {
    std::uint64_t size = 0;  ///< Of the whole backup.
    std::string bytes;
  };

  /// A part of the database as it was when offset 0 was read. There is one backup at a time.
  Result<Piece> read_backup(std::uint64_t backup, std::uint64_t offset);

  /// Ends a backup of which nothing has been read since the last call.
  void end_idle_backup();

  /// Durable once it returns. On a full disk it spends a reserve that was set aside for this.
  Result<void> save(const Changes& changes);

  /// Whether the reserve is in place, or can be put back. While it is not, take on nothing new.
  Result<void> check_disk_space();

  /// Sets Snapshot::last_alive to now.
  void mark_alive();

  void forget_mail(const std::string& id);

  /// Drops some of the scripts that were submitted before `cutoff` and whose jobs are all over.
  void forget_payloads(Instant cutoff);

  /// Drops all but the last `most` entries, which must be one or more, and those that are kept.
  void shorten_log(std::uint64_t most);

  Lookup<model::Job> job(JobId id) const override;
  Lookup<model::ArrayCounts> array(JobId id) const override;
  Lookup<model::Payload> payload(JobId submission) const override;
  Lookup<JobId> submission_with(UserId user, std::string_view token) const override;
  Result<std::vector<JobId>> imported_elements(const model::JobName& name) const override;
  Result<std::vector<model::Step>> steps(JobId job, model::AttemptNumber attempt) const override;
  Lookup<model::Profile> profile(JobId job, model::AttemptNumber attempt) const override;
  Result<std::vector<model::JobEvent>> history(JobId job, std::size_t most) const override;
  Result<void> for_each_ended(const HistoryQuery& query,
                              const std::function<bool(const model::Job&)>& visit) const override;
  Result<void> for_each_end(Instant since, std::optional<UserId> user,
                            const std::function<bool(const JobEnd&)>& visit) const override;
  Result<std::vector<model::LogEntry>> log_between(std::uint64_t after, std::uint64_t before,
                                                   std::size_t most) const override;
  Result<std::vector<model::LogEntry>> log_before(Instant at, std::uint64_t id,
                                                  std::size_t most) const override;

 private:
  Store() = default;
  Result<void> open_database(const std::string& folder, const Say& say);
  Result<void> commit(const Changes& changes);
  void end_backup();

  std::string lock_path_;
  os::Fd lock_;
  mutable Database database_;
  std::string reserve_path_;
  bool has_reserve_ = false;
  std::optional<std::uint64_t> backup_;
  bool is_backup_idle_ = false;
};

}  // namespace muster::store
