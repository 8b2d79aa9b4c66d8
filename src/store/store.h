#pragma once

#include <memory>
#include <string>

#include "base/error.h"
#include "store/records.h"

namespace muster::store {

/// The queue and its history, in one SQLite file in WAL mode. One process has it at a time, and so
/// it needs no shared memory, and works on NFS.
class Store final : public Archive {
 public:
  /// Opens or makes `folder`/queue.db. Refuses one that is in use, or from a later release.
  static Result<std::unique_ptr<Store>> open(const std::string& folder);
  ~Store() override;

  Result<Snapshot> load() const;

  /// Durable once it returns. On a full disk it spends a reserve that was set aside for this.
  Result<void> save(const Changes& changes);

  /// Whether the reserve is in place, or can be put back. While it is not, take on nothing new.
  Result<void> check_room();

  void forget_mail(const std::string& id);

  /// Drops some of the scripts that were submitted before `cutoff` and whose jobs are all over.
  void forget_payloads(Instant cutoff);

  /// Drops all but the last `most` entries, which must be one or more, and those that are kept.
  void shorten_log(std::uint64_t most);

  std::optional<JobRecord> job(JobId id) const override;
  std::optional<ArrayRecord> array(JobId id) const override;
  std::optional<request::Payload> payload(JobId submission) const override;
  std::optional<JobId> submission_with(UserId user, std::string_view token) const override;
  std::vector<Ending> endings_after(Ending last, std::optional<UserId> user,
                                    std::size_t most) const override;
  std::vector<LogEntry> log_between(std::uint64_t after, std::uint64_t before,
                                    std::size_t most) const override;

 private:
  class Database;
  Store();
  Result<void> write(const Changes& changes);

  std::unique_ptr<Database> database_;
  std::string reserve_path_;
  bool has_reserve_ = false;
};

}  // namespace muster::store
