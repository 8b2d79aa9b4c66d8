#include "base/host_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace muster {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxDigits = 9;
constexpr std::size_t kMaxPatternBytes = 1 << 20;
constexpr std::size_t kMaxNameBytes = 255;

struct Range {
  std::uint32_t first;
  std::uint32_t last;
  std::size_t width;
};

std::optional<Range> parse_range(std::string_view text) {
  const auto [first_text, last_text] = cut(trim(text), '-');
  const auto first = parse_integer<std::uint32_t>(first_text);
  const auto last = contains(text, "-") ? parse_integer<std::uint32_t>(last_text) : first;
  if (!first || !last || *last < *first || *last == UINT32_MAX) return std::nullopt;
  return Range{*first, *last, first_text.size()};
}

Error too_many_hosts() {
  return {.cause = fmt::format("the list names more than the limit of {} hosts", kMaxHosts)};
}

Result<Strings> expand_pattern(std::string_view pattern) {
  const auto malformed = [&](std::string_view why) {
    return fail({.cause = fmt::format("'{}' {}", pattern.substr(0, 80), why),
                 .remedy = "write ranges like n[1-8,12]"});
  };
  if (pattern.size() > kMaxPatternBytes) return fail(too_many_hosts());
  Strings names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    const auto [literal, after] = cut(rest, '[');
    if (contains(literal, "]")) return malformed("closes a bracket that was never opened");
    if (names.back().size() + literal.size() > kMaxNameBytes) return malformed("is too long");
    for (std::string& name : names) name += literal;
    if (literal.size() == rest.size()) break;
    if (!contains(after, "]")) return malformed("opens a bracket that is never closed");

    const auto [ranges, tail] = cut(after, ']');
    Strings longer;
    for (const std::string& stem : names) {
      for (const std::string_view text : split(ranges, ',')) {
        const auto range = parse_range(text);
        if (!range || range->width > kMaxDigits) return malformed("has a bad range");
        if (longer.size() + (range->last - range->first) >= kMaxHosts) {
          return fail(too_many_hosts());
        }
        for (std::uint32_t i = range->first; i <= range->last; ++i) {
          longer.push_back(fmt::format("{}{:0{}}", stem, i, range->width));
        }
      }
    }
    names = std::move(longer);
    rest = tail;
  }
  return names;
}

/// A number as it is written: its count of digits, then its value.
using Numeral = std::pair<std::size_t, std::uint32_t>;

std::string fold_numerals(const std::set<Numeral>& numerals) {
  Strings ranges;
  for (auto next = numerals.begin(); next != numerals.end();) {
    const auto [width, first] = *next++;
    std::uint32_t last = first;
    while (next != numerals.end() && next->second == last + 1 &&
           next->first == fmt::formatted_size("{:0{}}", next->second, width)) {
      last = next++->second;
    }
    ranges.push_back(first == last ? fmt::format("{:0{}}", first, width)
                                   : fmt::format("{0:0{2}}-{1:0{2}}", first, last, width));
  }
  return join(ranges, ",");
}

/// Visits each number in `name`, with the text before and after it.
template <class Visit>
void for_each_numeral(std::string_view name, const Visit& visit) {
  for (std::size_t at = 0; (at = name.find_first_of(kDigits, at)) != std::string_view::npos;) {
    const std::size_t end = std::min(name.find_first_not_of(kDigits, at), name.size());
    if (end - at <= kMaxDigits) {
      visit(std::pair(name.substr(0, at), name.substr(end)),
            Numeral{end - at, *parse_integer<std::uint32_t>(name.substr(at, end - at))});
    }
    at = end;
  }
}

}  // namespace

std::vector<std::string_view> split_host_list(std::string_view list) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (!in_brackets && contains(", \t\n", list.substr(i, 1)))) {
      if (i > start) items.push_back(list.substr(start, i - start));
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      in_brackets = list[i] == '[';
    }
  }
  return items;
}

Result<Strings> expand_hosts(std::string_view list) {
  Strings names;
  for (const std::string_view pattern : split_host_list(list)) {
    auto more = expand_pattern(pattern);
    if (!more) return more;
    names.insert(names.end(), more->begin(), more->end());
    if (names.size() > kMaxHosts) return fail(too_many_hosts());
  }
  return names;
}

std::string fold_hosts(std::span<const std::string> names) {
  using Surroundings = std::pair<std::string_view, std::string_view>;
  const std::set<std::string_view> unique(names.begin(), names.end());
  std::map<Surroundings, std::size_t> sharers;
  for (const std::string_view name : unique) {
    for_each_numeral(name, [&](const Surroundings& around, Numeral) { ++sharers[around]; });
  }

  // Each name is folded at the number whose surroundings most names share.
  std::map<Surroundings, std::set<Numeral>> groups;
  for (const std::string_view name : unique) {
    std::optional<std::pair<Surroundings, Numeral>> best;
    for_each_numeral(name, [&](const Surroundings& around, Numeral numeral) {
      if (!best || sharers[around] >= sharers[best->first]) best = {around, numeral};
    });
    if (best) {
      groups[best->first].insert(best->second);
    } else {
      groups[{name, "\xFF"}];  // No name ends in this byte, which keeps "n" apart from "n1".
    }
  }

  Strings folded;
  for (const auto& [around, numerals] : groups) {
    if (numerals.empty()) {
      folded.emplace_back(around.first);
    } else if (numerals.size() == 1) {
      folded.push_back(fmt::format("{}{}{}", around.first, fold_numerals(numerals), around.second));
    } else {
      folded.push_back(
          fmt::format("{}[{}]{}", around.first, fold_numerals(numerals), around.second));
    }
  }
  return join(folded, ",");
}

std::string fold_numbers(std::span<const std::uint32_t> numbers) {
  std::set<Numeral> numerals;
  for (const std::uint32_t value : numbers) {
    numerals.emplace(fmt::formatted_size("{}", value), value);
  }
  return fold_numerals(numerals);
}

std::vector<std::uint32_t> expand_numbers(std::string_view list) {
  constexpr std::size_t kMaxNumbers = 1 << 20;
  std::vector<std::uint32_t> numbers;
  for (const std::string_view text : split(list, ',')) {
    const auto range = parse_range(text);
    if (!range || numbers.size() + (range->last - range->first) >= kMaxNumbers) return {};
    for (std::uint32_t i = range->first; i <= range->last; ++i) numbers.push_back(i);
  }
  return numbers;
}

std::string_view short_host_name(std::string_view name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_address ? name : cut(name, '.').first;
}

}  // namespace muster
