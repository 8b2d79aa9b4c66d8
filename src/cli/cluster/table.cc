#include "cli/cluster/table.h"

#include <algorithm>
#include <cstdio>

namespace muster::cli {
namespace {

constexpr std::size_t kRowsAtATime = 20'000;

/// One long name must not push every other row off the screen.
constexpr std::size_t kMostPadding = 32;

std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace

void Table::add(Strings cells) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i] = cells[i].empty() && i + 1 < cells.size() ? "-" : printable(cells[i]);
    widths_[i] = std::max(widths_[i], std::min(width_of(cells[i]), kMostPadding));
  }
  rows_.push_back(std::move(cells));
  if (rows_.size() == kRowsAtATime) flush();
}

void Table::flush() {
  std::string line;
  for (const Strings& cells : std::exchange(rows_, {})) {
    line.clear();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      line += cells[i];
      line.append(2 + widths_[i] - std::min(widths_[i], width_of(cells[i])), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print(line += '\n');
  }
}

JsonList::~JsonList() { print(is_empty_ ? "[]\n" : "\n]\n"); }

void JsonList::add(const Json& item) {
  print(std::exchange(is_empty_, false) ? "[\n" : ",\n");
  print(trim(item.text()));
}

}  // namespace muster::cli
