#include "store/format_1/migration.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "os/files.h"
#include "store/format_1/records.h"
#include "store/job_tables.h"
#include "store/schema.h"
#include "store/tables.h"

namespace muster::store::format_1 {
namespace {

constexpr auto kOldTables =
    std::to_array<std::string_view>({"jobs", "arrays", "submissions", "nodes", "people", "bookings",
                                     "usage", "savings", "mail", "log"});

/// The copy has its final name only once it is whole and on disk.
Result<void> save_copy(Database& database, const std::string& path) {
  const std::string draft = path + ".part";
  unlink((draft + "-journal").c_str());
  auto status = os::open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, 0600)
                    .and_then([&](const os::Fd&) { return database.run("VACUUM INTO ?", draft); })
                    .and_then([&] { return os::install_file(draft, path); });
  if (!status) unlink(draft.c_str());
  return status;
}

/// Calls `convert` with each row's first column, which is the record, and the rest of the row.
template <class Convert>
Result<void> each_record(Database& database, const char* sql, Convert convert) {
  Result<void> written;
  const auto on_row = [&](Statement& row) {
    wire::Reader reader(row.bytes());
    const auto record = wire::Untagged::take(reader);
    if (!record || record->items().empty()) {
      written = fail({.cause = fmt::format("a record is damaged, in '{}'", sql)});
    } else {
      written = convert(*record, row);
    }
    return written.has_value();
  };
  const auto read = database.for_each(on_row, sql);
  return written ? read : written;
}

/// Each element of an array had a request of its own. The first one's becomes the array's spec, and
/// whatever another differs by becomes its changes.
Result<void> migrate_jobs(Database& database) {
  std::optional<JobId> submission;  // A damaged record may have any id, even 0.
  model::Revision first;
  const auto convert = [&](const wire::Untagged& record, Statement&) {
    OldJob old = format_1::read_job(record);
    model::Job& job = old.job;
    Result<void> status;
    if (std::exchange(submission, job.name.id) != job.name.id) {
      first.submitted = first.current = std::make_shared<const model::JobSpec>(old.spec);
      status = write_spec(database, job.name.id, old.spec);
    }
    const auto change = model::SpecChange::between(*first.submitted, old.spec);
    job.revision = change.parts.empty() ? first : first.changed_by(change);

    if (status) status = write_job(database, {&job});
    for (const model::Step& step : job.attempt().steps) {
      if (status) status = write_step(database, {job.id, job.last_attempt, step});
    }
    for (std::uint32_t i = 0; status && i < old.history.size(); ++i)
      status = write_event(database, {job.id, i + 1, std::move(old.history[i])});
    return status;
  };
  return each_record(database, "SELECT record FROM old_jobs ORDER BY id", convert);
}

Result<void> migrate_records(Database& database) {
  Result<void> status = migrate_jobs(database);
  const auto each = [&](const char* sql, auto convert) {
    if (status) status = each_record(database, sql, convert);
  };
  const auto plain = [&](const char* sql, auto read) {
    each(sql,
         [&](const wire::Untagged& record, Statement&) { return write(database, read(record)); });
  };
  plain("SELECT record FROM old_arrays", format_1::read_array);
  plain("SELECT record FROM old_nodes", read_node);
  plain("SELECT record FROM old_people", read_user);
  plain("SELECT record FROM old_bookings", read_booking);
  plain("SELECT record FROM old_usage", read_usage);
  plain("SELECT record FROM old_savings", read_saving);
  plain("SELECT record FROM old_mail ORDER BY rowid", read_mail);
  each("SELECT record, id FROM old_log", [&](const wire::Untagged& record, Statement& row) {
    model::LogEntry entry = read_log_entry(record);
    row.read(entry.id);
    return write(database, entry);
  });
  each("SELECT payload, id, user, token, at FROM old_submissions",
       [&](const wire::Untagged& record, Statement& row) {
         Submission submission{.payload = read_payload(record)};
         row.read(submission.id);
         row.read(submission.user);
         row.read(submission.token);
         row.read(submission.at);
         return write_payload(database, submission);
       });
  return status;
}

Result<void> rewrite(Database& database) {
  std::string set_aside =
      "BEGIN; DROP INDEX live_jobs; DROP INDEX ended_jobs; DROP INDEX passing_log;";
  std::string drop;
  for (const std::string_view table : kOldTables) {
    set_aside += fmt::format("ALTER TABLE {0} RENAME TO old_{0};", table);
    drop += fmt::format("DROP TABLE old_{};", table);
  }
  // Overwriting the old tables as they are dropped would double the work.
  auto status = database.run_script("PRAGMA secure_delete = FAST")
                    .and_then([&] { return database.run_script((set_aside + kSchema).c_str()); })
                    .and_then([&] { return migrate_records(database); })
                    .and_then([&] { return database.run_script((drop + "COMMIT").c_str()); });
  static_cast<void>(database.run_script(status ? "PRAGMA wal_checkpoint(TRUNCATE)" : "ROLLBACK"));
  static_cast<void>(database.run_script("PRAGMA secure_delete = ON"));
  return status;
}

}  // namespace

Result<void> migrate(Database& database, const std::function<void(const std::string&)>& say) {
  const std::string copy = database.path() + ".format-1";
  say(fmt::format("migrating {} to format {}, after saving a copy as {}", database.path(), kFormat,
                  copy));
  const auto status = save_copy(database, copy).and_then([&] { return rewrite(database); });
  if (status) return {};
  return fail(
      {.cause = "cannot migrate it: " + status.error().cause,
       .place = database.path(),
       .remedy = "it is unchanged; the migration needs free space of three times its size"});
}

}  // namespace muster::store::format_1
