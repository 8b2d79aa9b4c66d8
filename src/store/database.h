#pragma once

#include <functional>
#include <map>

#include "base/error.h"
#include "base/instant.h"
#include "wire/codec.h"

struct sqlite3;
struct sqlite3_stmt;

namespace muster::store {

/// Marks a value for a column that holds tagged MessagePack.
template <class T>
struct Packed {
  T& value;
};

template <class T>
Packed(T&) -> Packed<T>;

/// One run of a prepared statement. Values are bound, and columns are read, from left to right.
/// Times are milliseconds, an enum with labels is its label, and an empty optional is NULL.
class Statement {
 public:
  Statement(const Statement&) = delete;
  ~Statement();

  template <class T>
  void bind(const T& value) {
    if constexpr (wire::Optional<T>) {
      value ? bind(*value) : bind_null();
    } else if constexpr (std::is_same_v<T, Instant>) {
      bind(value.since_epoch);
    } else if constexpr (std::is_same_v<T, Duration>) {
      bind_integer(value.count());
    } else if constexpr (std::is_same_v<T, double>) {
      bind_real(value);
    } else if constexpr (Labelled<T>) {
      bind_text(label(value));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      bind_text(value);
    } else if constexpr (requires { value.value; }) {
      wire::is_zero(value.value) ? bind_null() : bind_blob(wire::encode(value.value));
    } else {
      bind_integer(static_cast<std::int64_t>(value));
    }
  }

  /// Says whether there is another row. After a failure or a damaged value there is none.
  bool next_row();

  template <class T>
  void read(T& value) {
    if constexpr (wire::Optional<T>) {
      value.reset();
      if (!skip_null()) read(value.emplace());
    } else if constexpr (std::is_same_v<T, Instant>) {
      read(value.since_epoch);
    } else if constexpr (std::is_same_v<T, double>) {
      value = real();
    } else if constexpr (Labelled<T>) {
      const auto known = from_label<T>(bytes());
      known ? void(value = *known) : note_damage();
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = bytes();
    } else {
      value = static_cast<T>(integer());
    }
  }

  template <class T>
  void read(Packed<T> packed) {
    if (skip_null()) return wire::set_zero(packed.value);
    wire::Reader reader(bytes());
    if (!wire::read(reader, packed.value)) note_damage();
  }

  /// The next column. The view is good until the next row.
  std::string_view bytes();
  std::int64_t integer();

  void note_damage() { failure_ = "a record in it is damaged"; }

  /// Whether all has gone well so far.
  Result<void> status() const;

 private:
  friend class Database;
  Statement(sqlite3* handle, sqlite3_stmt* statement, const std::string& path);

  void bind_null();
  void bind_integer(std::int64_t value);
  void bind_real(double value);
  void bind_text(std::string_view value);
  void bind_blob(std::string_view value);
  bool skip_null();
  double real();

  sqlite3* handle_;
  sqlite3_stmt* statement_;
  const std::string& path_;
  int bound_ = 0;
  int column_ = 0;
  std::string failure_;
};

/// A connection to SQLite.
class Database {
 public:
  Database() = default;
  Database(const Database&) = delete;
  ~Database();

  /// Without `can_lock`, the file system is taken to have no locks.
  Result<void> open(const std::string& path, bool can_lock);
  const std::string& path() const { return path_; }

  /// These two use SQLite's own descriptor, since closing another would drop its locks.
  Result<std::uint64_t> file_size();
  Result<std::string> read_file(std::uint64_t offset, std::size_t count);

  /// For statements that are run once.
  Result<void> run_script(const char* sql);

  /// `sql` is prepared once, by its address, and so must live for as long as we do.
  Statement prepare(const char* sql);

  /// Calls `on_row` for each row, until it gives false.
  template <class OnRow, class... Values>
  Result<void> for_each(OnRow on_row, const char* sql, const Values&... values) {
    Statement statement = prepare(sql);
    (statement.bind(values), ...);
    while (statement.next_row() && on_row(statement)) {
    }
    return statement.status();
  }

  template <class... Values>
  Result<void> run(const char* sql, const Values&... values) {
    return for_each([](Statement&) { return true; }, sql, values...);
  }

  /// The first column of the first row. Nothing if there is no row, or that column is NULL.
  template <class T, class... Values>
  Result<std::optional<T>> find(const char* sql, const Values&... values) {
    std::optional<T> found;
    const auto take = [&](Statement& row) {
      if constexpr (wire::Record<T>) {
        row.read(Packed{found.emplace()});
      } else {
        row.read(found);
      }
      return false;
    };
    return for_each(take, sql, values...).map([&] { return std::move(found); });
  }

 private:
  std::string path_;
  sqlite3* handle_ = nullptr;
  std::map<const char*, sqlite3_stmt*> prepared_;
};

}  // namespace muster::store
