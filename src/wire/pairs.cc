#include "wire/pairs.h"

#include <map>
#include <utility>

#include "base/text.h"

namespace muster::wire {
namespace {

/// PMI-2's keys and values may hold the spaces and newlines that separate the pairs.
std::string escaped(std::string text) {
  replace_all(text, "%", "%p");
  replace_all(text, " ", "%s");
  replace_all(text, "\n", "%n");
  return text;
}

std::string unescaped(std::string text) {
  replace_all(text, "%n", "\n");
  replace_all(text, "%s", " ");
  replace_all(text, "%p", "%");
  return text;
}

}  // namespace

std::string pair_line(std::string key, std::string value) {
  return escaped(std::move(key)) + " " + escaped(std::move(value)) + "\n";
}

std::string sorted_pairs(std::string_view lines) {
  std::map<std::string_view, std::string_view> by_key;
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) by_key[cut(line, ' ').first] = line;
  }
  std::string sorted;
  sorted.reserve(lines.size());
  for (const auto& [key, line] : by_key) sorted.append(line) += '\n';
  return sorted;
}

std::optional<std::string> find_pair(std::string_view sorted, std::string key) {
  key = escaped(std::move(key));
  while (!sorted.empty()) {
    const std::size_t begin = sorted.substr(0, sorted.size() / 2).rfind('\n') + 1;
    const auto [line, after] = cut(sorted.substr(begin), '\n');
    const auto [found, value] = cut(line, ' ');
    if (found == key) return unescaped(std::string(value));
    sorted = found < key ? after : sorted.substr(0, begin);
  }
  return std::nullopt;
}

}  // namespace muster::wire
