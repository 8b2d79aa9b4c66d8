#include "farm/list/table.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::farm {
namespace {

/// The kernel's limit on one argument, with room to spare for a variable's name.
constexpr std::size_t kMaxCellBytes = 127 * kKiB;

std::string place_at(std::string_view source, std::size_t line) {
  return line == 0 ? std::string(source) : fmt::format("{}:{}", source, line);
}

Result<std::string> as_text(std::string saved, std::string_view source) {
  std::string text = as_unix_text(std::move(saved));
  const std::size_t at = text.find('\0');
  if (at == std::string::npos) return text;
  const auto lines = std::ranges::count(std::string_view(text).substr(0, at), '\n');
  return fail({.cause = "this is not text, for it holds a NUL byte",
               .place = place_at(source, static_cast<std::size_t>(lines) + 1),
               .remedy = "save it as plain text or CSV, in UTF-8"});
}

Result<void> check_length(std::string_view cell, std::string_view source, std::size_t line) {
  if (cell.size() <= kMaxCellBytes) return {};
  return fail(
      {.cause = fmt::format("this is longer than the limit of {}", format_bytes(kMaxCellBytes)),
       .place = place_at(source, line),
       .remedy = "put the long part in a file of its own"});
}

/// The commonest outside quotes in the first line.
char separator_of(std::string_view text) {
  std::string bare;
  bool is_quoted = false;
  for (const char c : text) {
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\n' && !is_quoted) break;
    if (!is_quoted) bare += c;
  }
  return std::ranges::max(std::string_view(",;\t|"), {},
                          [&](char c) { return std::ranges::count(bare, c); });
}

class CsvReader {
 public:
  explicit CsvReader(std::string_view text) : rest_(text) {
    while (!rest_.empty() && (trim(next_line()).empty() || rest_.starts_with("# "))) skip_line();
    if (const std::string_view hint = next_line(); hint.size() == 5 && hint.starts_with("sep=")) {
      separator_ = hint.back();  // As Excel writes it.
      skip_line();
    } else {
      separator_ = separator_of(rest_);
    }
  }

  bool at_end() const { return rest_.empty(); }
  std::size_t line() const { return line_; }

  Result<Strings> read_row() {
    Strings cells;
    while (true) {
      while (rest_.starts_with(' ')) rest_.remove_prefix(1);
      std::string& cell = cells.emplace_back();
      const bool is_quoted = rest_.starts_with('"');
      if (is_quoted && !read_quoted(cell)) {
        return fail({.cause = "a quote is never closed", .remedy = "close it"});
      }
      const std::string_view bare =
          rest_.substr(0, rest_.find_first_of(std::string{separator_, '\n'}));
      rest_.remove_prefix(bare.size());
      if (is_quoted && !trim(bare).empty()) {
        return fail(
            {.cause = fmt::format("text follows the closing quote of value {}", cells.size()),
             .remedy = "write a quote inside a value twice"});
      }
      if (!is_quoted) cell = trim(bare);
      if (!rest_.starts_with(separator_)) break;
      rest_.remove_prefix(1);
    }
    skip_line();
    return cells;
  }

 private:
  std::string_view next_line() const { return cut(rest_, '\n').first; }

  void skip_line() {
    rest_ = cut(rest_, '\n').second;
    ++line_;
  }

  bool read_quoted(std::string& cell) {
    while (true) {
      const std::size_t close = rest_.find('"', 1);
      if (close == std::string_view::npos) return false;
      cell += rest_.substr(1, close - 1);
      rest_.remove_prefix(close + 1);
      if (!rest_.starts_with('"')) break;
      cell += '"';
    }
    line_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
    return true;
  }

  std::string_view rest_;
  char separator_ = ',';
  std::size_t line_ = 1;
};

}  // namespace

Result<void> Table::add_row(std::size_t start, std::size_t line) {
  if (rows_.size() == kMaxTasks || start > kMaxListBytes) {
    return fail({.cause = fmt::format("a farm may have at most {} tasks, in {}", kMaxTasks,
                                      format_bytes(kMaxListBytes)),
                 .place = place_at(source_, line),
                 .remedy = "split it, or do more in each task"});
  }
  rows_.push_back({static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(line)});
  return {};
}

Result<void> Table::add_cells(const Strings& cells, std::size_t line) {
  const std::size_t start = cells_.size();
  for (const std::string& cell : cells) {
    if (auto fits = check_length(cell, source_, line); !fits) return fits;
    cells_.append(cell).push_back('\0');
  }
  return add_row(start, line);
}

Result<Table> Table::of_lines(std::string saved, std::string source) {
  auto text = as_text(std::move(saved), source);
  if (!text) return fail(text.error());
  Table table(std::move(source));
  std::string& cells = table.cells_ = std::move(*text);
  for (std::size_t start = 0, line = 1; start < cells.size(); ++line) {
    const std::string_view cell = cut(std::string_view(cells).substr(start), '\n').first;
    auto added = check_length(cell, table.source_, line);
    if (added && !trim(cell).empty()) added = table.add_row(start, line);
    if (!added) return fail(added.error());
    start += cell.size();
    cells[start++] = '\0';
  }
  return table;
}

Result<Table> Table::of_csv(std::string saved, std::string source) {
  const auto text = as_text(std::move(saved), source);
  if (!text) return fail(text.error());
  Table table(std::move(source));
  Strings& columns = table.columns_;
  for (CsvReader reader(*text); !reader.at_end();) {
    const std::size_t line = reader.line();
    auto cells = reader.read_row();
    if (!cells) {
      return fail({cells.error().cause, place_at(table.source_, line), cells.error().remedy});
    }
    // Spreadsheets pad a table with empty rows and columns.
    while (cells->size() > columns.size() && cells->back().empty()) cells->pop_back();
    if (std::ranges::all_of(*cells, &std::string::empty)) continue;
    if (columns.empty()) {
      for (const std::string& name : *cells) columns.emplace_back(trim(as_plain_text(name)));
    } else if (cells->size() != columns.size()) {
      return fail(
          {.cause = fmt::format("this row has {}, and the header has {}",
                                count_of(cells->size(), "value"), columns.size()),
           .place = place_at(table.source_, line),
           .remedy = table.size() == 0 && columns.size() == 1
                         ? "the header must be the first row; remove any title above it"
                         : "give each column a value, and quote those that hold a separator"});
    } else if (auto added = table.add_cells(*cells, line); !added) {
      return fail(added.error());
    }
  }
  if (columns.empty()) {
    return fail({"there is no header", table.source_, "name the columns in the first row"});
  }
  return table;
}

Result<Table> Table::of_range(std::string_view ranges) {
  Table table("--range");
  const std::string plain = as_plain_text(ranges);
  for (const std::string_view item : split(plain, ',')) {
    const auto [span, step_text] = cut(trim(item), ':');
    const std::size_t dash = span.find('-', 1);  // The first may be a sign.
    const std::string_view first_text = span.substr(0, dash);
    const auto first = parse_integer<std::int32_t>(first_text);
    const auto last =
        dash == std::string_view::npos ? first : parse_integer<std::int32_t>(span.substr(dash + 1));
    const auto step = contains(item, ":") ? parse_integer<std::uint32_t>(step_text) : 1U;
    if (!first || !last || *last < *first || step.value_or(0) == 0) {
      return fail({fmt::format("'{}' is not a rising range", item), table.source_,
                   "write it like 1-100, 001-100 or 0-90:10,200"});
    }
    const auto count = static_cast<std::size_t>((std::int64_t{*last} - *first) / *step + 1);
    if (table.size() + count > kMaxTasks) return fail(table.add_row(SIZE_MAX, 0).error());
    const std::size_t width = first_text.starts_with('0') ? first_text.size() : 1;
    for (std::int64_t value = *first; value <= *last; value += *step) {
      const auto added = table.add_cells({fmt::format("{:0{}}", value, width)}, 0);
      if (!added) return fail(added.error());
    }
  }
  return table;
}

Result<Table> Table::of_values(const Strings& values, std::string source) {
  Table table(std::move(source));
  for (const std::string& value : values) {
    if (const auto added = table.add_cells({value}, 0); !added) return fail(added.error());
  }
  return table;
}

std::string_view Table::cell(std::size_t row, std::size_t column) const {
  std::string_view found(cells_.data() + rows_[row].start);
  for (; column > 0; --column) found = found.data() + found.size() + 1;
  return found;
}

std::string Table::place_of(std::size_t row) const { return place_at(source_, rows_[row].line); }

}  // namespace muster::farm
