#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace muster::farm {

inline constexpr std::size_t kMaxTasks = 10'000'000;
inline constexpr std::size_t kMaxListBytes = 1024 * kMiB;

/// The rows that tasks are made from. It costs 8 bytes a row beyond their text.
class Table {
 public:
  /// A row for each line that is not blank.
  static Result<Table> of_lines(std::string saved, std::string source);

  /// RFC 4180, with a header. The separator is a comma, a semicolon, a tab or a bar.
  static Result<Table> of_csv(std::string saved, std::string source);

  /// "1-100", "0-90:10,200". Numbers are as wide as the first of their range: "001-100".
  static Result<Table> of_range(std::string_view ranges);

  static Result<Table> of_values(const Strings& values, std::string source);

  std::size_t size() const { return rows_.size(); }

  /// Empty unless it has a header. Without one, each row has one cell.
  const Strings& columns() const { return columns_; }

  std::string_view cell(std::size_t row, std::size_t column = 0) const;

  /// "tasks.txt:17".
  std::string place_of(std::size_t row) const;

  /// Drops each row that `keep` refuses. It sees them in order, by their present numbers.
  template <class Keep>
  void filter(Keep keep) {
    std::size_t kept = 0;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      if (keep(row)) rows_[kept++] = rows_[row];
    }
    rows_.resize(kept);
  }

 private:
  struct Row {
    std::uint32_t start;
    std::uint32_t line;  ///< 0 if it is from no file.
  };

  explicit Table(std::string source) : source_(std::move(source)) {}
  Result<void> add_row(std::size_t start, std::size_t line);
  Result<void> add_cells(const Strings& cells, std::size_t line);

  std::string source_;
  Strings columns_;
  std::string cells_;  ///< Each ends in a NUL, which no argument can hold.
  std::vector<Row> rows_;
};

}  // namespace muster::farm
