#include "store/tables.h"

namespace muster::store {
namespace {

template <class Array>
auto columns_of_array(Array& array) {
  return std::tie(array.id, array.size, array.unfinished, array.unsuccessful, array.begun,
                  array.has_started);
}

template <class Usage>
auto columns_of_usage(Usage& usage) {
  return std::tie(usage.month, usage.group, usage.user, usage.cpu_seconds, usage.jobs,
                  usage.for_fair_share.cpu_seconds, usage.for_fair_share.as_of,
                  usage.billed_seconds);
}

void read_row(Statement& row, model::ArrayCounts& array) {
  std::apply([&](auto&... all) { (row.read(all), ...); }, columns_of_array(array));
}

void read_row(Statement& row, UsageRecord& usage) {
  std::apply([&](auto&... all) { (row.read(all), ...); }, columns_of_usage(usage));
}

void read_row(Statement& row, wire::Record auto& record) { row.read(Packed{record}); }

template <class Record, class... Values>
Result<void> read_rows(Database& database, std::vector<Record>& records, const char* sql,
                       const Values&... values) {
  const auto add = [&](Statement& row) {
    read_row(row, records.emplace_back());
    return true;
  };
  return database.for_each(add, sql, values...);
}

}  // namespace

Result<void> write_payload(Database& database, const Submission& submission) {
  if (!submission.payload) return {};
  return database.run("INSERT INTO payloads VALUES (?, ?, ?, ?, ?)", submission.id, submission.user,
                      submission.token, submission.at, Packed{*submission.payload});
}

Result<void> write(Database& database, const model::ArrayCounts& array) {
  const auto run = [&](const auto&... all) {
    return database.run("REPLACE INTO arrays VALUES (?, ?, ?, ?, ?, ?)", all...);
  };
  return std::apply(run, columns_of_array(array));
}

Result<void> write(Database& database, const NodeRecord& node) {
  return database.run("REPLACE INTO nodes VALUES (?, ?)", node.name, Packed{node});
}

Result<void> write(Database& database, const schedule::UserInfo& user) {
  return database.run("REPLACE INTO users VALUES (?, ?)", user.user, Packed{user});
}

Result<void> write(Database& database, const model::Booking& booking) {
  return database.run("REPLACE INTO bookings VALUES (?, ?, ?)", booking.id,
                      booking.state == model::Booking::State::kHeld, Packed{booking});
}

Result<void> write(Database& database, const UsageRecord& usage) {
  const auto run = [&](const auto&... all) {
    return database.run("REPLACE INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)", all...);
  };
  return std::apply(run, columns_of_usage(usage));
}

Result<void> write(Database& database, const model::EnergySaving& saving) {
  return database.run("REPLACE INTO savings VALUES (?, ?)", saving.month, Packed{saving});
}

Result<void> write(Database& database, const model::CapacityRecord& hour) {
  return database.run("REPLACE INTO capacity VALUES (?, ?)", hour.from, Packed{hour});
}

Result<void> write(Database& database, const ClusterRecord& cluster) {
  return database.run("REPLACE INTO cluster VALUES (1, ?)", Packed{cluster});
}

Result<void> write(Database& database, const Mail& mail) {
  return database.run("REPLACE INTO mail VALUES (?, ?)", mail.id, Packed{mail});
}

Result<void> write(Database& database, const model::LogEntry& entry) {
  return database.run("INSERT INTO log VALUES (nullif(?, 0), ?, ?, ?)", entry.id, entry.at,
                      entry.is_kept(), Packed{entry});
}

Lookup<model::ArrayCounts> read_array(Database& database, JobId id) {
  std::vector<model::ArrayCounts> found;
  return read_rows(database, found, "SELECT * FROM arrays WHERE id = ?", id).map([&] {
    return found.empty() ? std::nullopt : std::optional(found.front());
  });
}

Result<void> read_tables(Database& database, Snapshot& snapshot) {
  Result<void> status;
  const auto read = [&](auto& records, const char* sql) {
    if (status) status = read_rows(database, records, sql);
  };
  read(snapshot.arrays, "SELECT * FROM arrays WHERE unfinished != 0");
  read(snapshot.nodes, "SELECT record FROM nodes");
  read(snapshot.users, "SELECT record FROM users");
  read(snapshot.bookings,
       "SELECT record FROM bookings WHERE live OR id > (SELECT max(id) FROM bookings) - 5000");
  read(snapshot.usage, "SELECT * FROM usage");
  read(snapshot.savings, "SELECT record FROM savings");
  read(snapshot.capacity, "SELECT record FROM capacity");
  read(snapshot.mail, "SELECT record FROM mail ORDER BY rowid");
  return status;
}

}  // namespace muster::store
