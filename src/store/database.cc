#include "store/database.h"

#include <sqlite3.h>

namespace muster::store {

Statement::Statement(sqlite3* handle, sqlite3_stmt* statement, const std::string& path)
    : handle_(handle), statement_(statement), path_(path) {
  if (statement == nullptr) failure_ = sqlite3_errmsg(handle);
}

Statement::~Statement() { sqlite3_reset(statement_); }

void Statement::bind_null() { sqlite3_bind_null(statement_, ++bound_); }

void Statement::bind_integer(std::int64_t value) {
  sqlite3_bind_int64(statement_, ++bound_, value);
}

void Statement::bind_real(double value) { sqlite3_bind_double(statement_, ++bound_, value); }

void Statement::bind_text(std::string_view value) {
  sqlite3_bind_text64(statement_, ++bound_, value.empty() ? "" : value.data(), value.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Statement::bind_blob(std::string_view value) {
  sqlite3_bind_blob64(statement_, ++bound_, value.data(), value.size(), SQLITE_TRANSIENT);
}

bool Statement::next_row() {
  if (!failure_.empty()) return false;
  column_ = 0;
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) failure_ = sqlite3_errmsg(handle_);
  return status == SQLITE_ROW;
}

bool Statement::skip_null() {
  const bool is_null = sqlite3_column_type(statement_, column_) == SQLITE_NULL;
  if (is_null) ++column_;
  return is_null;
}

std::string_view Statement::bytes() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_++))};
}

std::int64_t Statement::integer() { return sqlite3_column_int64(statement_, column_++); }

double Statement::real() { return sqlite3_column_double(statement_, column_++); }

Result<void> Statement::status() const {
  if (failure_.empty()) return {};
  return fail({.cause = failure_, .place = path_});
}

Database::~Database() {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

Result<void> Database::open(const std::string& path, bool can_lock) {
  path_ = path;
  if (sqlite3_open_v2(path.c_str(), &handle_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                      can_lock ? nullptr : "unix-none") == SQLITE_OK) {
    return {};
  }
  return fail({.cause = sqlite3_errmsg(handle_), .place = path_});
}

namespace {

sqlite3_file& main_file(sqlite3* handle) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  return *file;
}

}  // namespace

Result<std::uint64_t> Database::file_size() {
  sqlite3_file& file = main_file(handle_);
  sqlite3_int64 size = 0;
  const int status = file.pMethods->xFileSize(&file, &size);
  if (status != SQLITE_OK) return fail({sqlite3_errstr(status), path_});
  return static_cast<std::uint64_t>(size);
}

Result<std::string> Database::read_file(std::uint64_t offset, std::size_t count) {
  sqlite3_file& file = main_file(handle_);
  std::string bytes(count, '\0');
  const int status = file.pMethods->xRead(&file, bytes.data(), static_cast<int>(count),
                                          static_cast<sqlite3_int64>(offset));
  if (status != SQLITE_OK) return fail({sqlite3_errstr(status), path_});
  return bytes;
}

Result<void> Database::run_script(const char* sql) {
  if (sqlite3_exec(handle_, sql, nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  return fail({.cause = sqlite3_errmsg(handle_), .place = path_});
}

Statement Database::prepare(const char* sql) {
  sqlite3_stmt*& statement = prepared_[sql];
  if (statement == nullptr) sqlite3_prepare_v2(handle_, sql, -1, &statement, nullptr);
  return {handle_, statement, path_};
}

}  // namespace muster::store
