#include "resource/binding_text.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace muster::resource {
namespace {

constexpr std::uint32_t kMostCpus = 8192;  // The most that Linux can be built for.

bool has_hex_prefix(std::string_view text) {
  return text.starts_with("0x") || text.starts_with("0X");
}

std::optional<std::uint32_t> one_number(std::string_view text) {
  const auto number = has_hex_prefix(text) ? parse_integer<std::uint32_t>(text.substr(2), 16)
                                           : parse_integer<std::uint32_t>(text);
  return number < kMostCpus ? number : std::nullopt;
}

}  // namespace

Result<Numbers> parse_numbers(std::string_view text) {
  Numbers numbers;
  for (const std::string_view item : split(text, ',')) {
    const auto first = one_number(cut(item, '-').first);
    const auto last = contains(item, "-") ? one_number(cut(item, '-').second) : first;
    if (!first || !last || *last < *first) {
      return fail({.cause = fmt::format("'{}' is not a number or a range", cut_to(item, 80)),
                   .remedy = fmt::format("write numbers below {}, as in 0-3,8", kMostCpus)});
    }
    Numbers range;
    for (std::uint32_t number = *first; number <= *last; ++number) range.push_back(number);
    add_to(numbers, range);
  }
  return numbers;
}

Result<Numbers> parse_mask(std::string_view text) {
  const std::string_view digits = text.substr(has_hex_prefix(text) ? 2 : 0);
  Numbers bits;
  bool is_sound = digits.size() <= kMostCpus / 4;
  for (std::uint32_t place = 0; place < digits.size() && is_sound; ++place) {
    const auto digit = parse_integer<unsigned>(digits.substr(digits.size() - 1 - place, 1), 16);
    is_sound = digit.has_value();
    for (std::uint32_t bit = 0; bit < 4; ++bit) {
      if ((digit.value_or(0) >> bit & 1) != 0) bits.push_back(4 * place + bit);
    }
  }
  if (is_sound && !bits.empty()) return bits;
  return fail({.cause = fmt::format("'{}' is not a mask", cut_to(text, 80)),
               .remedy = "write it in hexadecimal with at least one bit set, as in 0xF0"});
}

Result<std::vector<Numbers>> parse_entries(std::string_view text, char separator,
                                           Result<Numbers> (*parse_entry)(std::string_view)) {
  std::vector<Numbers> entries;
  if (text.ends_with(separator)) text.remove_suffix(1);
  for (const std::string_view item : split(text, separator)) {
    const auto [entry, repeats] = cut(item, '*');
    const auto numbers = parse_entry(entry);
    if (!numbers) return fail(numbers.error());
    const auto times = parse_count(contains(item, "*") ? repeats : "1", 1, kMostCpus);
    if (!times) return fail(times.error());
    if (entries.size() + *times > kMostCpus)
      return fail({.cause = fmt::format("the list has more than {} entries", kMostCpus)});
    entries.insert(entries.end(), *times, *numbers);
  }
  return entries;
}

}  // namespace muster::resource
