#include "store/store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <map>

#include "os/files.h"
#include "wire/codec.h"

namespace muster::store {
namespace {

constexpr std::int64_t kSchemaVersion = 1;
constexpr std::size_t kReserveBytes = 8 * kMiB;

// A record is MessagePack. Beside it stand only the columns by which it is looked up.
constexpr const char* kSchema = R"(
  BEGIN;
  CREATE TABLE jobs (id INTEGER PRIMARY KEY, submission INTEGER NOT NULL, live INTEGER NOT NULL,
                     user INTEGER NOT NULL, ended INTEGER NOT NULL, record BLOB NOT NULL);
  CREATE INDEX live_jobs ON jobs (submission) WHERE live;
  CREATE INDEX ended_jobs ON jobs (ended, id, user, live) WHERE NOT live;
  CREATE TABLE arrays (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE submissions (id INTEGER PRIMARY KEY, user INTEGER NOT NULL, token BLOB NOT NULL,
                            at INTEGER NOT NULL, payload BLOB NOT NULL);
  CREATE INDEX submissions_by_token ON submissions (user, token);
  CREATE INDEX submissions_by_age ON submissions (at);
  CREATE TABLE nodes (name BLOB PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE people (user INTEGER PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE bookings (id INTEGER PRIMARY KEY, live INTEGER NOT NULL, record BLOB NOT NULL);
  CREATE TABLE usage (month BLOB, team BLOB, user INTEGER, record BLOB NOT NULL,
                      PRIMARY KEY (month, team, user));
  CREATE TABLE savings (month BLOB PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE mail (id BLOB UNIQUE, record BLOB NOT NULL);
  CREATE TABLE log (id INTEGER PRIMARY KEY, at INTEGER NOT NULL, kept INTEGER NOT NULL,
                    record BLOB NOT NULL);
  CREATE INDEX passing_log ON log (id) WHERE NOT kept;
  PRAGMA user_version = 1;
  COMMIT;)";

std::string_view bytes_in(sqlite3_stmt* row) {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(row, 0));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(row, 0))};
}

}  // namespace

class Store::Database {
 public:
  ~Database() {
    for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
    sqlite3_close(handle_);
  }

  Result<void> open(const std::string& folder) {
    path_ = folder + "/queue.db";
    auto lock = os::lock_file(folder + "/controller.lock");
    if (!lock) return fail({.cause = "a controller is already running", .place = folder});
    lock_ = std::move(*lock);
    // It holds users' environments. SQLite gives its log the same mode.
    if (auto made = os::open_file(path_, O_RDWR | O_CREAT, 0600); !made) return fail(made.error());
    if (sqlite3_open_v2(path_.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        lock_ ? nullptr : "unix-none") != SQLITE_OK ||
        !run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY")) {
      return fail(error());
    }
    const auto version = integer("PRAGMA user_version");
    if (version > kSchemaVersion) {
      return fail({.cause = fmt::format("it has format {}, and this release knows only up to {}",
                                        *version, kSchemaVersion),
                   .place = path_,
                   .remedy = "run the release of Muster that wrote it, or a later one"});
    }
    if (!version || !run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL") ||
        (version == 0 && !run_script(kSchema))) {
      return fail(error());
    }
    return {};
  }

  Error error() const {
    return {.cause = failure_.empty() ? sqlite3_errmsg(handle_) : failure_, .place = path_};
  }

  bool run_script(const char* sql) {
    return note(sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
  }

  /// `sql` must be a literal. Stops early, and fails, if `on_row` gives false.
  template <class OnRow, class... Values>
  bool for_each(OnRow on_row, const char* sql, const Values&... values) {
    sqlite3_stmt*& statement = prepared_[sql];
    if (statement == nullptr &&
        sqlite3_prepare_v2(handle_, sql, -1, &statement, nullptr) != SQLITE_OK) {
      return note(false);
    }
    [[maybe_unused]] int position = 0;
    (bind(statement, ++position, values), ...);
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW && on_row(statement)) {
    }
    note(status == SQLITE_DONE);
    if (status == SQLITE_ROW) failure_ = "a record in it is damaged";
    sqlite3_reset(statement);
    return status == SQLITE_DONE;
  }

  template <class... Values>
  bool run(const char* sql, const Values&... values) {
    return for_each([](sqlite3_stmt*) { return true; }, sql, values...);
  }

  template <class... Values>
  std::optional<std::int64_t> integer(const char* sql, const Values&... values) {
    std::optional<std::int64_t> found;
    for_each([&](sqlite3_stmt* row) { return (found = sqlite3_column_int64(row, 0)).has_value(); },
             sql, values...);
    return found;
  }

  template <class Record>
  std::optional<Record> record(const char* sql, JobId id) {
    std::optional<Record> found;
    for_each(
        [&](sqlite3_stmt* row) {
          return (found = wire::decode<Record>(bytes_in(row))).has_value();
        },
        sql, id);
    return found;
  }

  template <class Record>
  bool records(const char* sql, std::vector<Record>& into) {
    return for_each(
        [&](sqlite3_stmt* row) {
          wire::Reader reader(bytes_in(row));
          return read(reader, into.emplace_back());
        },
        sql);
  }

 private:
  template <class Value>
  static void bind(sqlite3_stmt* statement, int position, const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      sqlite3_bind_blob64(statement, position, value.data(), value.size(), SQLITE_STATIC);
    } else {
      sqlite3_bind_int64(statement, position, static_cast<std::int64_t>(value));
    }
  }

  bool note(bool succeeded) {
    if (!succeeded) failure_ = sqlite3_errmsg(handle_);
    return succeeded;
  }

  std::string path_;
  os::Fd lock_;
  sqlite3* handle_ = nullptr;
  std::map<const char*, sqlite3_stmt*> prepared_;
  std::string failure_;
};

Store::Store() : database_(std::make_unique<Database>()) {}
Store::~Store() = default;

Result<std::unique_ptr<Store>> Store::open(const std::string& folder) {
  std::unique_ptr<Store> store(new Store);
  store->reserve_path_ = folder + "/reserve";
  if (auto opened = store->database_->open(folder); !opened) return fail(opened.error());
  static_cast<void>(store->check_room());
  return store;
}

Result<Snapshot> Store::load() const {
  Snapshot snapshot;
  const auto last_id = database_->integer("SELECT ifnull(max(id), 0) FROM jobs");
  if (!last_id ||
      !database_->records("SELECT record FROM jobs INDEXED BY live_jobs WHERE live",
                          snapshot.jobs) ||
      !database_->records("SELECT record FROM nodes", snapshot.nodes) ||
      !database_->records("SELECT record FROM people", snapshot.people) ||
      !database_->records(
          "SELECT record FROM bookings WHERE live OR id > (SELECT max(id) FROM bookings) - 5000",
          snapshot.bookings) ||
      !database_->records("SELECT record FROM usage", snapshot.usage) ||
      !database_->records("SELECT record FROM savings", snapshot.savings) ||
      !database_->records("SELECT record FROM mail ORDER BY rowid", snapshot.mail)) {
    return fail(database_->error());
  }
  snapshot.last_id = JobId(*last_id);
  return snapshot;
}

Result<void> Store::save(const Changes& changes) {
  if (write(changes)) return {};
  has_reserve_ = false;
  unlink(reserve_path_.c_str());
  // With the log emptied into the database, its space can be written over.
  database_->run_script("PRAGMA wal_checkpoint(RESTART)");
  return write(changes);
}

Result<void> Store::write(const Changes& changes) {
  Database& db = *database_;
  bool ok = db.run("BEGIN");
  for (const Submission* one : changes.submissions) {
    ok = ok && db.run("INSERT INTO submissions VALUES (?, ?, ?, ?, ?)", one->id, one->user,
                      one->token, one->at.since_epoch.count(), wire::encode(one->payload));
  }
  for (const JobRecord* job : changes.jobs) {
    ok = ok && db.run(
                   "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
                   "ON CONFLICT DO UPDATE SET live = ?3, ended = ?5, record = ?6",
                   job->id, job->name.id, !is_over(job->state), job->user,
                   job->ended.value_or(Instant{}).since_epoch.count(), wire::encode(*job));
  }
  for (const ArrayRecord* array : changes.arrays) {
    ok = ok && db.run("REPLACE INTO arrays VALUES (?, ?)", array->id, wire::encode(*array));
  }
  for (const NodeRecord* node : changes.nodes) {
    ok = ok && db.run("REPLACE INTO nodes VALUES (?, ?)", node->name, wire::encode(*node));
  }
  for (const schedule::Person* person : changes.people) {
    ok = ok && db.run("REPLACE INTO people VALUES (?, ?)", person->user, wire::encode(*person));
  }
  for (const Booking* booking : changes.bookings) {
    ok = ok && db.run("REPLACE INTO bookings VALUES (?, ?, ?)", booking->id,
                      booking->state == Booking::State::kHeld, wire::encode(*booking));
  }
  for (const UsageRecord* usage : changes.usage) {
    ok = ok && db.run("REPLACE INTO usage VALUES (?, ?, ?, ?)", usage->month, usage->group,
                      usage->user, wire::encode(*usage));
  }
  for (const SavingRecord* saving : changes.savings) {
    ok = ok && db.run("REPLACE INTO savings VALUES (?, ?)", saving->month, wire::encode(*saving));
  }
  for (const Mail& mail : changes.mail) {
    ok = ok && db.run("REPLACE INTO mail VALUES (?, ?)", mail.id, wire::encode(mail));
  }
  for (const LogEntry& entry : changes.log) {
    ok = ok && db.run("INSERT INTO log VALUES (NULL, ?, ?, ?)", entry.at.since_epoch.count(),
                      entry.is_kept(), wire::encode(entry));
  }
  if (ok && db.run("COMMIT")) return {};
  Error error = db.error();
  db.run("ROLLBACK");
  return fail(std::move(error));
}

Result<void> Store::check_room() {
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
  database_->run("DELETE FROM mail WHERE id = ?", id);
}

void Store::forget_payloads(Instant cutoff) {
  database_->run(
      "DELETE FROM submissions WHERE id IN (SELECT id FROM submissions AS old WHERE at < ? AND NOT "
      "EXISTS (SELECT 1 FROM jobs WHERE live AND submission = old.id) LIMIT 2000)",
      cutoff.since_epoch.count());
}

void Store::shorten_log(std::uint64_t most) {
  database_->run("DELETE FROM log WHERE NOT kept AND id <= (SELECT max(id) FROM log) - ?", most);
}

std::optional<JobRecord> Store::job(JobId id) const {
  return database_->record<JobRecord>("SELECT record FROM jobs WHERE id = ?", id);
}

std::optional<ArrayRecord> Store::array(JobId id) const {
  return database_->record<ArrayRecord>("SELECT record FROM arrays WHERE id = ?", id);
}

std::optional<request::Payload> Store::payload(JobId submission) const {
  return database_->record<request::Payload>("SELECT payload FROM submissions WHERE id = ?",
                                             submission);
}

std::vector<Ending> Store::endings_after(Ending last, std::optional<UserId> user,
                                         std::size_t most) const {
  std::vector<Ending> endings;
  database_->for_each(
      [&](sqlite3_stmt* row) {
        endings.push_back(
            {{Duration(sqlite3_column_int64(row, 0))}, JobId(sqlite3_column_int64(row, 1))});
        return true;
      },
      "SELECT ended, id FROM jobs INDEXED BY ended_jobs WHERE NOT live AND (ended, id) > (?, ?) "
      "AND (? OR user = ?) ORDER BY ended, id LIMIT ?",
      last.at.since_epoch.count(), last.job, !user, user.value_or(UserId{}), most);
  return endings;
}

std::vector<LogEntry> Store::log_between(std::uint64_t after, std::uint64_t before,
                                         std::size_t most) const {
  std::vector<LogEntry> entries;
  database_->for_each(
      [&](sqlite3_stmt* row) {
        entries.push_back(wire::decode<LogEntry>(bytes_in(row))
                              .value_or(LogEntry{.text = "this entry is damaged"}));
        entries.back().id = static_cast<std::uint64_t>(sqlite3_column_int64(row, 1));
        return true;
      },
      "SELECT record, id FROM log WHERE id > ? AND id < ? ORDER BY id DESC LIMIT ?", after, before,
      most);
  return entries;
}

std::optional<JobId> Store::submission_with(UserId user, std::string_view token) const {
  const auto id =
      database_->integer("SELECT id FROM submissions WHERE user = ? AND token = ?", user, token);
  return id ? std::optional(JobId(*id)) : std::nullopt;
}

}  // namespace muster::store
