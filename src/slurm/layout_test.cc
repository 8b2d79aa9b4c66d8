#include "slurm/layout.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::slurm {
namespace {

const Headings& sample_headings() {
  static const Headings kHeadings{{"JOBID", "i jobid", 12},
                                  {"NAME", "j name", -8},
                                  {"ST", "t statecompact"},
                                  {"STATE", "T state"},
                                  {"TIME_LIMIT", "l timelimit"}};
  return kHeadings;
}

std::string_view letter_of(std::size_t field) { return words(sample_headings()[field].names)[0]; }
std::string_view word_of(std::size_t field) { return words(sample_headings()[field].names)[1]; }

std::size_t any_field() { return *rc::gen::inRange<std::size_t>(0, sample_headings().size()); }

std::string any_text_of(const std::string& letters) {
  return *rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

std::string in_any_case(std::string_view word) {
  std::string typed(word);
  for (char& letter : typed) {
    if (*rc::gen::arbitrary<bool>()) letter = static_cast<char>(std::toupper(letter));
  }
  return typed;
}

std::vector<Column> any_columns(const std::string& suffix_letters) {
  std::vector<Column> columns(*rc::gen::inRange<std::size_t>(1, 8));
  for (Column& column : columns) {
    column = {any_field(), *rc::gen::inRange<std::size_t>(0, 300), *rc::gen::arbitrary<bool>(),
              *rc::gen::arbitrary<bool>(), any_text_of(suffix_letters)};
  }
  return columns;
}

std::string width_of(const Column& column) {
  return fmt::format("{}{}{}", column.grows ? "#" : "", column.aligns_right ? "." : "",
                     column.width == 0 ? "" : std::to_string(column.width));
}

std::string with_percents_doubled(std::string_view text) {
  std::string doubled;
  for (const char letter : text) doubled.append(letter == '%' ? 2 : 1, letter);
  return doubled;
}

/// In a form that can be compared and shown.
Strings spelled(const std::vector<Column>& columns) {
  Strings lines;
  for (const Column& column : columns) {
    lines.push_back(fmt::format("{} '{}' '{}'", column.field, width_of(column), column.suffix));
  }
  return lines;
}

RC_GTEST_PROP(SlurmLayout, AFormatIsReadAsItWasWritten, ()) {
  const std::string prefix = any_text_of("%|i 1.");
  const std::vector<Column> columns = any_columns("%|i 1.");
  std::string format = with_percents_doubled(prefix);
  for (const Column& column : columns) {
    format += fmt::format("%{}{}{}", width_of(column), letter_of(column.field),
                          with_percents_doubled(column.suffix));
  }
  const Layout layout = parse_format(format, sample_headings()).value();
  RC_ASSERT(layout.prefix == prefix);
  RC_ASSERT(spelled(layout.columns) == spelled(columns));
}

RC_GTEST_PROP(SlurmLayout, ALongFormatIsReadAsItWasWritten, ()) {
  const std::vector<Column> columns = any_columns("| %x:");
  Strings items;
  for (const Column& column : columns) {
    items.push_back(fmt::format("{}:{}{}", in_any_case(word_of(column.field)), width_of(column),
                                column.suffix));
  }
  const Layout layout = parse_long_format(join(items, ","), sample_headings()).value();
  RC_ASSERT(spelled(layout.columns) == spelled(columns));
}

RC_GTEST_PROP(SlurmLayout, AReportsWidthIsTheStatedOneOrElseTheFields, ()) {
  const std::size_t field = any_field();
  const int stated = *rc::gen::inRange(-300, 300);
  const std::string item =
      in_any_case(word_of(field)) + (stated == 0 ? "" : fmt::format("%{}", stated));
  const int width = stated == 0 ? sample_headings()[field].width : stated;
  const std::vector<Column> expected{{field, static_cast<std::size_t>(std::abs(width)), width > 0}};
  const Layout layout = parse_report_format({item}, sample_headings()).value();
  RC_ASSERT(spelled(layout.columns) == spelled(expected));
}

RC_GTEST_PROP(SlurmLayout, AMinusTurnsOnlyTheKeyThatFollowsIt, ()) {
  std::vector<std::pair<std::size_t, bool>> keys(*rc::gen::inRange<std::size_t>(0, 8));
  std::string typed;
  for (auto& [field, descends] : keys) {
    field = any_field();
    const auto sign = *rc::gen::element<std::string>("", "+", "-");
    descends = sign == "-";
    typed += fmt::format("{}{}{}", sign, letter_of(field), *rc::gen::element<std::string>("", ","));
  }
  const std::vector<SortField> parsed = parse_sort(typed, sample_headings()).value();
  std::vector<std::pair<std::size_t, bool>> found;
  found.reserve(parsed.size());
  for (const SortField& key : parsed) found.emplace_back(key.field, key.descends);
  RC_ASSERT(found == keys);
}

RC_GTEST_PROP(SlurmLayout, AnyTextGivesAnErrorOrColumnsThatCanBePrinted, ()) {
  const auto piece = rc::gen::element<std::string>("%", "%", "%%", "all", "i", "name", "sta", ":",
                                                   ",", ".", "#", "-", " ", "7", "-2147483648",
                                                   "99999999999999999999999", "\xC3");
  const std::string text =
      join(*rc::gen::container<Strings>(*rc::gen::inRange<std::size_t>(0, 6), piece), "");
  for (const Result<Layout>& layout :
       {parse_format(text, sample_headings()), parse_long_format(text, sample_headings()),
        parse_report_format({text}, sample_headings())}) {
    if (!layout) {
      RC_ASSERT(layout.error().cause.starts_with("Invalid field"));
      continue;
    }
    for (const Column& column : layout->columns) {
      RC_ASSERT(column.field < sample_headings().size());
      RC_ASSERT(column.width <= 10'000U);
    }
  }
}

RC_GTEST_PROP(SlurmLayout, SizesAreSortedByTheirValues, ()) {
  std::vector<int> mebibytes(*rc::gen::inRange<std::size_t>(0, 20));
  std::vector<Strings> rows;
  for (int& size : mebibytes) {
    const int count = *rc::gen::inRange(1, 3000);
    const bool is_large = *rc::gen::arbitrary<bool>();
    size = is_large ? 1024 * count : count;
    rows.push_back({fmt::format("{}{}", count, is_large ? 'G' : 'M')});
  }
  std::vector<int> sorted;
  for (const std::size_t i : sorted_order(rows, {{.descends = true}}))
    sorted.push_back(mebibytes[i]);
  std::ranges::sort(mebibytes, std::greater());
  RC_ASSERT(sorted == mebibytes);
}

}  // namespace
}  // namespace muster::slurm
