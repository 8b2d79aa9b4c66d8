#include "store/store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.h"
#include "store/format_1/migration.h"
#include "store/job_tables.h"
#include "store/queue_files.h"
#include "store/schema.h"
#include "store/tables.h"

namespace muster::store {
namespace {

constexpr std::size_t kReserveBytes = 8 * kMiB;

/// `sql` selects the record, the id and the time.
template <class... Values>
Result<std::vector<model::LogEntry>> read_log(Database& database, const char* sql,
                                              const Values&... values) {
  std::vector<model::LogEntry> entries;
  const auto add = [&](Statement& row) {
    entries.push_back(wire::decode<model::LogEntry>(row.bytes())
                          .value_or(model::LogEntry{.text = "this entry is damaged"}));
    row.read(entries.back().id);
    row.read(entries.back().at);
    return true;
  };
  return database.for_each(add, sql, values...).map([&] { return std::move(entries); });
}

}  // namespace

Result<std::unique_ptr<Store>> Store::open(const std::string& folder, const Say& say) {
  std::unique_ptr<Store> store(new Store);
  store->reserve_path_ = folder + "/reserve";
  if (auto opened = store->open_database(folder, say); !opened) return fail(opened.error());
  static_cast<void>(store->check_disk_space());
  return store;
}

Result<void> Store::open_database(const std::string& folder, const Say& say) {
  lock_path_ = lock_in(folder);
  auto lock = lock_queue(folder);
  if (!lock) return fail(lock.error());
  lock_ = std::move(*lock);

  const std::string path = database_in(folder);
  if (!os::exists(path)) {
    if (auto made = create_database(path); !made) return made;
  }
  // SQLite would take an empty file for a new database, and remove the log beside it.
  if (struct stat file{}; stat(path.c_str(), &file) == 0 && file.st_size == 0)
    return fail({"it is empty, so the queue has been lost", path, kHowToRestore});
  const auto format =
      database_.open(path, /*can_lock=*/static_cast<bool>(lock_))
          .and_then([&] { return database_.run_script("PRAGMA locking_mode = EXCLUSIVE"); })
          .and_then([&] { return database_.find<std::int64_t>("PRAGMA user_version"); });
  if (!format) return fail({format.error().cause, path, kHowToRestore});
  if (*format == 0) return fail({"it holds no queue", path, kHowToRestore});
  if (*format > kFormat) {
    return fail({.cause = fmt::format("it has format {}, and this release knows only up to {}",
                                      **format, kFormat),
                 .place = path,
                 .remedy = "run the release of Muster that wrote it, or a later one"});
  }
  auto status = database_.run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  if (status && *format == 1)
    status = format_1::migrate(
        database_, say ? say : [](const auto&) {});
  // From here on, a full /tmp must not get in the way.
  return status.and_then([&] { return database_.run_script("PRAGMA temp_store = MEMORY"); });
}

Result<Snapshot> Store::load() const {
  const auto last_id = database_.find<JobId>("SELECT max(id) FROM jobs");
  if (!last_id) return fail(last_id.error());
  const auto record = cluster();
  if (!record) return fail(record.error());
  Snapshot snapshot{.last_id = std::max(last_id->value_or(JobId{}), record->skipped_to),
                    .last_alive = os::modified_at(lock_path_),
                    .cluster = *record};
  const auto add = [&](model::Job& job) {
    snapshot.jobs.push_back(std::move(job));
    return true;
  };
  return read_live_jobs(database_, add)
      .and_then([&] { return read_tables(database_, snapshot); })
      .map([&] { return std::move(snapshot); });
}

Result<ClusterRecord> Store::cluster() const {
  return database_.find<ClusterRecord>("SELECT record FROM cluster").map([](const auto& found) {
    return found.value_or(ClusterRecord{});
  });
}

Result<void> Store::save(const Changes& changes) {
  if (commit(changes)) return {};
  end_backup();
  has_reserve_ = false;
  unlink(reserve_path_.c_str());
  // With the log emptied into the database, its space can be written over.
  static_cast<void>(database_.run_script("PRAGMA wal_checkpoint(RESTART)"));
  return commit(changes);
}

Result<void> Store::commit(const Changes& changes) {
  Database& db = database_;
  Result<void> status = db.run("BEGIN");
  const auto each = [&](const auto& records, auto write_one) {
    for (auto one = records.begin(); status && one != records.end(); ++one)
      status = write_one(*one);
  };
  const auto by_pointer = [&](const auto* record) { return write(db, *record); };
  const auto by_value = [&](const auto& record) { return write(db, record); };

  each(changes.submissions, [&](const Submission* one) {
    return write_spec(db, one->id, *one->spec).and_then([&] { return write_payload(db, *one); });
  });
  each(changes.jobs, [&](const ChangedJob& job) { return write_job(db, job); });
  each(changes.steps, [&](const ChangedStep& step) { return write_step(db, step); });
  each(changes.profiles, [&](const ProfileRecord* one) { return write_profile(db, *one); });
  each(changes.events, [&](const NewEvent& event) { return write_event(db, event); });
  each(changes.arrays, by_pointer);
  each(changes.nodes, by_pointer);
  each(changes.users, by_pointer);
  each(changes.bookings, by_pointer);
  each(changes.usage, by_pointer);
  each(changes.savings, by_pointer);
  each(changes.capacity, by_pointer);
  each(changes.mail, by_value);
  each(changes.log, by_value);
  if (status && changes.cluster != nullptr) status = write(db, *changes.cluster);

  if (status) status = db.run("COMMIT");
  if (!status) static_cast<void>(db.run("ROLLBACK"));
  return status;
}

/// While no checkpoint is made, every change stays in the log, and the main file stands still.
Result<Store::Piece> Store::read_backup(std::uint64_t backup, std::uint64_t offset) {
  constexpr std::size_t kPieceBytes = 2 * kMiB;
  if (offset == 0) {
    const auto begun =
        database_.run_script("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA wal_autocheckpoint = 0");
    if (!begun) return fail(begun.error());
    backup_ = backup;
  }
  if (backup_ != backup) {
    return fail(
        {.cause = "the backup was interrupted, by another one or by the controller's restart",
         .remedy = "make it again"});
  }
  is_backup_idle_ = false;
  auto piece = database_.file_size().and_then([&](std::uint64_t size) {
    const std::size_t count = std::min<std::uint64_t>(kPieceBytes, size - std::min(offset, size));
    return database_.read_file(offset, count).map([&](std::string bytes) {
      return Piece{size, std::move(bytes)};
    });
  });
  if (!piece || offset + piece->bytes.size() >= piece->size) end_backup();
  // These bytes of the header say that the file has no log, so a reader makes none beside it.
  if (piece && offset == 0) piece->bytes.replace(18, 2, "\1\1");
  return piece;
}

void Store::end_idle_backup() {
  if (std::exchange(is_backup_idle_, true)) end_backup();
}

void Store::end_backup() {
  if (std::exchange(backup_, std::nullopt))
    static_cast<void>(database_.run_script("PRAGMA wal_autocheckpoint = 1000"));
}

void Store::mark_alive() { os::touch(lock_path_); }

Result<void> Store::check_disk_space() {
  const std::string folder(folder_of(reserve_path_));
  struct statvfs disk {};
  const bool is_tight = statvfs(folder.c_str(), &disk) == 0 && disk.f_blocks != 0 &&
                        disk.f_bavail * disk.f_frsize < (has_reserve_ ? 1 : 2) * kReserveBytes;
  if (!is_tight && !has_reserve_) {
    const auto file = os::open_file(reserve_path_, O_RDWR | O_CREAT, 0600);
    has_reserve_ = file && posix_fallocate(file->get(), 0, kReserveBytes) == 0;
    if (!has_reserve_) unlink(reserve_path_.c_str());
  }
  if (has_reserve_ && !is_tight) return {};
  return fail({.cause = "the controller's disk is full, so it takes no new jobs",
               .remedy = fmt::format("the queued ones are safe; free some space in {}", folder)});
}

void Store::forget_mail(const std::string& id) {
  static_cast<void>(database_.run("DELETE FROM mail WHERE id = ?", id));
}

void Store::forget_payloads(Instant cutoff) {
  static_cast<void>(database_.run(
      "DELETE FROM payloads WHERE submission IN (SELECT submission FROM payloads AS old WHERE at < "
      "? "
      "AND NOT EXISTS (SELECT 1 FROM jobs WHERE ended IS NULL AND submission = old.submission) "
      "LIMIT 2000)",
      cutoff));
}

void Store::shorten_log(std::uint64_t most) {
  static_cast<void>(database_.run(
      "DELETE FROM log WHERE NOT kept AND id <= (SELECT max(id) FROM log) - ?", most));
}

Lookup<model::Job> Store::job(JobId id) const {
  std::optional<model::Job> found;
  const auto take = [&](model::Job& job) {
    found = std::move(job);
    return false;
  };
  return read_job(database_, id, take).map([&] { return std::move(found); });
}

Lookup<model::ArrayCounts> Store::array(JobId id) const { return read_array(database_, id); }

/// Only an imported job has ended with no events, so the index of these costs other arrays nothing.
Result<std::vector<JobId>> Store::imported_elements(const model::JobName& name) const {
  std::vector<JobId> ids;
  const auto add = [&](Statement& row) {
    row.read(ids.emplace_back());
    return true;
  };
  const auto status =
      database_.for_each(add,
                         "SELECT id FROM jobs WHERE submission = ? AND array_index BETWEEN ? AND ? "
                         "AND array_index IS NOT NULL AND ended IS NOT NULL AND event_count = 0",
                         name.id, name.index.value_or(0), name.index.value_or(UINT32_MAX));
  return status.map([&] { return std::move(ids); });
}

Lookup<model::Payload> Store::payload(JobId submission) const {
  return database_.find<model::Payload>("SELECT record FROM payloads WHERE submission = ?",
                                        submission);
}

Lookup<JobId> Store::submission_with(UserId user, std::string_view token) const {
  return database_.find<JobId>("SELECT submission FROM payloads WHERE user = ? AND token = ?", user,
                               token);
}

Result<std::vector<model::Step>> Store::steps(JobId job, model::AttemptNumber attempt) const {
  return read_steps(database_, job, attempt);
}

Lookup<model::Profile> Store::profile(JobId job, model::AttemptNumber attempt) const {
  return database_.find<model::Profile>("SELECT record FROM profiles WHERE job = ? AND attempt = ?",
                                        job, attempt);
}

Result<std::vector<model::JobEvent>> Store::history(JobId job, std::size_t most) const {
  return read_history(database_, job, most);
}

Result<void> Store::for_each_ended(const HistoryQuery& query,
                                   const std::function<bool(const model::Job&)>& visit) const {
  return read_ended_jobs(database_, query, visit);
}

Result<void> Store::for_each_end(Instant since, std::optional<UserId> user,
                                 const std::function<bool(const JobEnd&)>& visit) const {
  const auto on_row = [&](Statement& row) {
    JobEnd end;
    row.read(end.job);
    row.read(end.submission);
    row.read(end.state);
    return visit(end);
  };
  return database_.for_each(on_row,
                            "SELECT id, submission, state FROM jobs INDEXED BY ended_jobs "
                            "WHERE ended >= ?1 AND (?2 IS NULL OR user = ?2) ORDER BY ended DESC",
                            since, user);
}

Result<std::vector<model::LogEntry>> Store::log_between(std::uint64_t after, std::uint64_t before,
                                                        std::size_t most) const {
  return read_log(database_,
                  "SELECT record, id, at FROM log WHERE id > ? AND id < ? ORDER BY id DESC LIMIT ?",
                  after, before, most);
}

Result<std::vector<model::LogEntry>> Store::log_before(Instant at, std::uint64_t id,
                                                       std::size_t most) const {
  return read_log(
      database_,
      "SELECT record, id, at FROM log WHERE (at, id) < (?, ?) ORDER BY at DESC, id DESC LIMIT ?",
      at, id, most);
}

}  // namespace muster::store
