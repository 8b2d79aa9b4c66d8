#include "slurm/layout.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <numeric>
#include <thread>

#include "model/spec_text.h"
#include "os/self.h"

namespace muster::slurm {
namespace {

constexpr std::size_t kMaxWidth = 10'000;
constexpr std::size_t kLongFormatWidth = 20;

/// A letter is matched in its own case, and a word in any. Titles are the last resort.
std::optional<std::size_t> find_field(const Headings& headings, std::string_view typed) {
  const std::string name = typed.size() == 1 ? std::string(typed) : lower_case(typed);
  auto found = std::ranges::find_if(headings, [&](const Heading& heading) {
    return std::ranges::count(words(heading.names), name) != 0;
  });
  if (found == headings.end()) {
    found =
        std::ranges::find(headings, name, [](const auto& one) { return lower_case(one.title); });
  }
  if (found == headings.end()) return std::nullopt;
  return static_cast<std::size_t>(found - headings.begin());
}

tl::unexpected<Error> unknown_field(std::string_view typed, const Headings& headings) {
  Strings known;
  for (const Heading& heading : headings) {
    known.push_back(lower_case(heading.title));
    for (const std::string_view name : words(heading.names)) known.emplace_back(name);
  }
  const auto near = typed.size() > 2 ? closest(lower_case(typed), known) : std::nullopt;
  return fail({.cause = fmt::format("Invalid field requested: \"{}\"", typed),
               .remedy = near ? fmt::format("did you mean {}?", *near) : ""});
}

/// Takes "#", "." and the digits off the front of `text`.
void take_width(std::string_view& text, Column& column) {
  const auto take = [&](char mark) {
    const bool is_there = text.starts_with(mark);
    if (is_there) text.remove_prefix(1);
    return is_there;
  };
  column.grows = take('#');
  take('-');
  column.aligns_right = take('.');
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  if (!digits.empty())
    column.width = std::min(parse_integer<std::size_t>(digits).value_or(kMaxWidth), kMaxWidth);
}

void add_padded(std::string& line, std::string_view text, const Column& column) {
  if (column.width != 0) text = cut_to(text, column.width);
  const std::size_t padding = column.width == 0 ? 0 : column.width - text.size();
  line.append(column.aligns_right ? padding : 0, ' ')
      .append(text)
      .append(column.aligns_right ? 0 : padding, ' ');
}

/// A duration overflows its column, since a part of one would mislead.
void add_cell(std::string& line, const std::string& text, const Column& column) {
  const bool overflows = text.size() > column.width && contains(text, ":") &&
                         text.find_first_not_of("0123456789:-") == std::string::npos;
  add_padded(line, text, overflows ? Column{} : column);
  line += column.suffix;
}

Strings titles_of(const Layout& layout, const Headings& headings) {
  Strings titles;
  for (const Column& column : layout.columns) titles.emplace_back(headings[column.field].title);
  return titles;
}

std::strong_ordering compare(const std::string& left, const std::string& right) {
  const auto both_hold_only = [&](const char* allowed) {
    return left.find_first_not_of(allowed) == std::string::npos &&
           right.find_first_not_of(allowed) == std::string::npos;
  };
  if (both_hold_only("0123456789:-") && left.size() != right.size())
    return left.size() <=> right.size();
  if (!both_hold_only("0123456789") && both_hold_only("0123456789MGT")) {
    const auto left_mib = model::parse_memory_mib(left);
    const auto right_mib = model::parse_memory_mib(right);
    if (left_mib && right_mib) return *left_mib <=> *right_mib;
  }
  return strverscmp(left.c_str(), right.c_str()) <=> 0;
}

}  // namespace

Result<Layout> parse_format(std::string_view format, const Headings& headings) {
  Layout layout;
  if (format == "%all") {
    for (std::size_t i = 0; i < headings.size(); ++i) {
      if (cut(headings[i].names, ' ').first.size() == 1)
        layout.columns.push_back({.field = i, .suffix = "|"});
    }
    layout.columns.back().suffix.clear();
    return layout;
  }
  while (!format.empty()) {
    if (!format.starts_with('%') || format.starts_with("%%")) {
      (layout.columns.empty() ? layout.prefix : layout.columns.back().suffix) += format.front();
      format.remove_prefix(format.starts_with("%%") ? 2 : 1);
      continue;
    }
    format.remove_prefix(1);
    Column& column = layout.columns.emplace_back();
    take_width(format, column);
    const auto field = find_field(headings, format.substr(0, 1));
    if (!field) return unknown_field(fmt::format("%{}", format.substr(0, 1)), headings);
    column.field = *field;
    format.remove_prefix(1);
  }
  return layout;
}

Result<Layout> parse_long_format(std::string_view format, const Headings& headings) {
  if (lower_case(format) == "all") return parse_format("%all", headings);
  Layout layout;
  for (const std::string_view item : split(format, ',')) {
    if (item.empty()) continue;
    auto [name, rest] = cut(item, ':');
    const auto field = find_field(headings, trim(name));
    if (!field) return unknown_field(name, headings);
    Column column{*field, contains(item, ":") ? 0 : kLongFormatWidth};
    take_width(rest, column);
    column.suffix = rest;
    layout.columns.push_back(std::move(column));
  }
  return layout;
}

Result<Layout> parse_report_format(const Strings& items, const Headings& headings) {
  Layout layout;
  const auto add = [&](std::size_t field, int width) {
    layout.columns.push_back(
        {field, std::min(static_cast<std::size_t>(std::llabs(width)), kMaxWidth), width > 0});
  };
  for (const std::string& item : items) {
    const auto [name, stated_width] = cut(item, '%');
    const std::string start = lower_case(name);
    const int width = parse_integer<int>(stated_width).value_or(0);
    if (start == "all") {
      for (std::size_t i = 0; i < headings.size(); ++i)
        add(i, width != 0 ? width : headings[i].width);
      continue;
    }
    auto field = find_field(headings, name);
    for (std::size_t i = 0; i < headings.size() && !field && !start.empty(); ++i) {
      if (lower_case(headings[i].title).starts_with(start)) field = i;
    }
    if (!field) return unknown_field(name, headings);
    add(*field, width != 0 ? width : headings[*field].width);
  }
  return layout;
}

Result<std::vector<SortField>> parse_sort(std::string_view keys, const Headings& headings) {
  std::vector<SortField> parsed;
  bool descends = false;
  for (const char letter : keys) {
    if (letter == '-') descends = true;
    if (contains("+-,", {&letter, 1})) continue;
    const auto field = find_field(headings, {&letter, 1});
    if (!field) return fail({.cause = fmt::format("Invalid sort specification: {}", letter)});
    parsed.push_back({*field, std::exchange(descends, false)});
  }
  return parsed;
}

std::vector<std::size_t> sorted_order(const std::vector<Strings>& rows,
                                      const std::vector<SortField>& keys) {
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t left, std::size_t right) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (rows[left][i] == rows[right][i]) continue;
      const auto verdict = compare(rows[left][i], rows[right][i]);
      if (std::is_neq(verdict)) return std::is_lt(verdict) != keys[i].descends;
    }
    return false;
  });
  return order;
}

Listing::Listing(std::string_view prefix) {
  const Environment environment = os::own_environment();
  const auto variable = [&](const char* name) {
    return value_of(environment, std::string(prefix) + name);
  };
  is_long_format = variable("FORMAT").empty();
  format = variable(is_long_format ? "FORMAT2" : "FORMAT");
  sort = variable("SORT");
}

void Listing::add_flags(dialect::Flags& flags) {
  const auto set_format = [this](bool is_long) {
    return dialect::then([this, is_long](std::string_view text) {
      format = text;
      is_long_format = is_long;
    });
  };
  flags.insert(
      flags.end(),
      {{"o format=", set_format(false)},
       {"O Format=", set_format(true)},
       {"S sort=", dialect::store(sort)},
       {"h noheader", dialect::set_flag(has_header, false)},
       {"l long", dialect::set_flag(is_detailed)},
       {"i iterate=",
        dialect::store(repeat_s, [](auto text) { return parse_count(text, 1, UINT32_MAX); })},
       {"a all hide local federation"},
       {"v verbose noconvert", nullptr, "the output has only one form"}});
}

Result<Layout> Listing::layout(std::string_view usual_format, const Headings& headings) const {
  if (format.empty()) return parse_format(usual_format, headings);
  return is_long_format ? parse_long_format(format, headings) : parse_format(format, headings);
}

void Listing::print(Layout layout, const Headings& headings, std::vector<Strings> rows) const {
  if (has_header) rows.insert(rows.begin(), titles_of(layout, headings));
  for (Strings& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      Column& column = layout.columns[i];
      if (column.grows) column.width = std::max(column.width, row[i].size());
    }
  }
  std::string line;
  for (const Strings& row : rows) {
    line = layout.prefix;
    for (std::size_t i = 0; i < row.size(); ++i) add_cell(line, row[i], layout.columns[i]);
    std::puts(line.c_str());
  }
}

Result<void> Listing::repeat(const std::function<Result<void>()>& list) const {
  while (true) {
    if (has_header && (is_detailed || repeat_s != 0)) {
      const std::time_t now = std::time(nullptr);
      std::fputs(std::ctime(&now), stdout);
    }
    if (auto listed = list(); !listed || repeat_s == 0) return listed;
    if (std::puts("") < 0 || std::fflush(stdout) != 0) return {};
    std::this_thread::sleep_for(std::chrono::seconds(repeat_s));
  }
}

void ReportFormat::add_flags(dialect::Flags& flags) {
  const auto make_parsable = [this](bool with_last_delimiter) {
    return dialect::then([this, with_last_delimiter](std::string_view) {
      is_parsable = true;
      ends_with_delimiter = with_last_delimiter;
    });
  };
  flags.insert(flags.end(), {{"n noheader", dialect::set_flag(has_header, false)},
                             {"p parsable", make_parsable(true)},
                             {"P parsable2", make_parsable(false)},
                             {"delimiter=", dialect::store(delimiter)},
                             {"v verbose", nullptr, "there is no more to tell"}});
}

void ReportFormat::print(const Layout& layout, const Headings& headings,
                         const std::vector<Strings>& rows) const {
  const auto print_row = [&](const Strings& row, bool marks_cuts) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Column& column = layout.columns[i];
      std::string text = printable(row[i]);
      if (!is_parsable && marks_cuts && text.size() > column.width)
        text = fmt::format("{}+", cut_to(text, column.width - 1));
      add_padded(line, text, is_parsable ? Column{} : column);
      if (!is_parsable) line += ' ';
      if (is_parsable && (ends_with_delimiter || i + 1 < row.size())) line += delimiter;
    }
    std::puts(line.c_str());
  };
  if (has_header) print_row(titles_of(layout, headings), false);
  if (has_header && !is_parsable) {
    Strings rules;
    for (const Column& column : layout.columns) rules.emplace_back(column.width, '-');
    print_row(rules, false);
  }
  for (const Strings& row : rows) print_row(row, true);
}

void print_titles(const Headings& headings) {
  for (std::size_t i = 1; i <= headings.size(); ++i) {
    fmt::print("{:<20}{}", headings[i - 1].title, i % 4 == 0 || i == headings.size() ? "\n" : "");
  }
}

}  // namespace muster::slurm
