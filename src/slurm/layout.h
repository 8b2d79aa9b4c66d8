#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "dialect/flags.h"

/// The two ways in which Slurm prints a table: by a format string, as squeue and sinfo do, and as a
/// report with a ruled header, as the accounting commands do.
namespace muster::slurm {

struct Heading {
  std::string_view title;
  std::string_view names;  ///< Its letter for -o and its other names, with spaces between.
  int width = 10;          ///< In a report. Negative to align left.
};
using Headings = std::vector<Heading>;

struct Column {
  std::size_t field = 0;
  std::size_t width = 0;  ///< 0 for as wide as its text.
  bool aligns_right = false;
  bool grows = false;  ///< To fit its widest text.
  std::string suffix;
};

struct Layout {
  std::string prefix;
  std::vector<Column> columns;
};

struct SortField {
  std::size_t field = 0;
  bool descends = false;
};

/// "%.18i %j", or "%all".
Result<Layout> parse_format(std::string_view format, const Headings& headings);
/// "JobID:.18,Name".
Result<Layout> parse_long_format(std::string_view format, const Headings& headings);
/// "JobID%-20,Name", or "all". A name may be cut short.
Result<Layout> parse_report_format(const Strings& items, const Headings& headings);
/// "P,t,-p".
Result<std::vector<SortField>> parse_sort(std::string_view keys, const Headings& headings);

/// The positions of `rows`, which hold a text for each key, in order. Numbers, durations and sizes
/// go by their values.
std::vector<std::size_t> sorted_order(const std::vector<Strings>& rows,
                                      const std::vector<SortField>& keys);

/// The options of squeue and sinfo that shape their output.
struct Listing {
  std::string format;
  bool is_long_format = false;
  std::string sort;
  bool has_header = true;
  bool is_detailed = false;
  std::uint32_t repeat_s = 0;

  /// Starts from SQUEUE_FORMAT and its kin, for the prefix "SQUEUE_".
  explicit Listing(std::string_view prefix);
  void add_flags(dialect::Flags& flags);
  Result<Layout> layout(std::string_view usual_format, const Headings& headings) const;
  void print(Layout layout, const Headings& headings, std::vector<Strings> rows) const;

  /// Calls `list` once, or for --iterate until it fails.
  Result<void> repeat(const std::function<Result<void>()>& list) const;
};

/// The options of the accounting commands that shape their output.
struct ReportFormat {
  bool has_header = true;
  bool is_parsable = false;
  bool ends_with_delimiter = true;
  std::string delimiter = "|";

  void add_flags(dialect::Flags& flags);
  void print(const Layout& layout, const Headings& headings,
             const std::vector<Strings>& rows) const;
};

/// For --helpformat.
void print_titles(const Headings& headings);

/// What can be shown of a Row.
template <class Row>
class Fields {
 public:
  struct Field {
    /// For what is the same in every row.
    Field(Heading named, const char* text) : heading(named), constant(text) {}

    template <class Get>
    Field(Heading named, Get)
        : heading(named), get([](const Row& row) { return text_of(Get{}(row)); }) {}

    Heading heading;
    std::string (*get)(const Row&) = nullptr;
    const char* constant = nullptr;
  };

  Fields(std::initializer_list<Field> fields, const Headings& blank = {}) : fields_(fields) {
    for (const Heading& heading : blank) fields_.emplace_back(heading, "");
    for (const Field& field : fields_) headings_.push_back(field.heading);
  }

  const Headings& headings() const { return headings_; }

  /// `chosen` holds Columns or SortFields.
  Strings texts(const Row& row, const auto& chosen) const {
    Strings line;
    line.reserve(chosen.size());
    for (const auto& one : chosen) {
      const Field& field = fields_[one.field];
      line.push_back(field.get != nullptr ? field.get(row) : field.constant);
    }
    return line;
  }

  std::vector<Strings> texts(const std::vector<Row>& rows, const auto& chosen) const {
    std::vector<Strings> table;
    table.reserve(rows.size());
    for (const Row& row : rows) table.push_back(texts(row, chosen));
    return table;
  }

  Result<void> sort(std::vector<Row>& rows, std::string_view by) const {
    const auto keys = parse_sort(by, headings_);
    if (!keys) return fail(keys.error());
    std::vector<Row> sorted;
    for (const std::size_t i : sorted_order(texts(rows, *keys), *keys))
      sorted.push_back(std::move(rows[i]));
    rows = std::move(sorted);
    return {};
  }

 private:
  template <class Value>
  static std::string text_of(Value value) {
    if constexpr (std::is_integral_v<Value>) {
      return std::to_string(value);
    } else {
      return std::string(std::move(value));
    }
  }

  std::vector<Field> fields_;
  Headings headings_;
};

}  // namespace muster::slurm
