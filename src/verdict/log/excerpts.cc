#include "verdict/log/excerpts.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace muster::verdict::log {
namespace {

constexpr std::size_t kMostMarks = 12;
constexpr std::size_t kPieces = 3;
constexpr std::size_t kPieceBytes = 64 * kKiB;
constexpr std::size_t kMaxKeptLineBytes = 2000;
constexpr std::uint64_t kLinesBefore = 400;
constexpr std::uint64_t kLinesAfter = 200;

}  // namespace

void Excerpts::mark(std::uint64_t line) {
  // Most signs of one failure lie close together.
  if (marks_taken_ == kMostMarks || (!marks_.empty() && line < marks_.back() + kLinesAfter / 2))
    return;
  ++marks_taken_;
  marks_.push_back(line);
}

void Excerpts::add(std::string_view text, std::uint64_t first_line) {
  if (!recent_.empty() && recent_.back().text.size() < kPieceBytes) {
    recent_.back().text += text;
    return;
  }
  if (recent_.size() < kPieces) {
    recent_.emplace_back();
  } else {
    keep_around_marks();
    std::rotate(recent_.begin(), recent_.begin() + 1, recent_.end());  // Its storage is used again.
  }
  recent_.back().first_line = first_line;
  recent_.back().text = text;
}

/// Deals with the marks that have a piece before and a piece after them, or soon will not.
void Excerpts::keep_around_marks() {
  while (!marks_.empty() && marks_.front() < recent_.back().first_line) {
    keep(marks_.front() - std::min(marks_.front(), kLinesBefore), marks_.front() + kLinesAfter);
    marks_.erase(marks_.begin());
  }
}

void Excerpts::keep(std::uint64_t first, std::uint64_t last) {
  for (const Excerpt& piece : recent_) {
    std::uint64_t number = piece.first_line;
    for (std::string_view rest = piece.text; !rest.empty() && number <= last; ++number) {
      const auto [line, after] = cut(rest, '\n');
      rest = after;
      if (number < std::max(first, next_unkept_)) continue;
      if (kept_.empty() || number != next_unkept_) kept_.push_back({number});
      // A progress bar redraws its line, whose end is then the newest part.
      const std::size_t drawn = line.substr(0, line.find_last_not_of('\r')).rfind('\r') + 1;
      kept_.back().text.append(cut_to(line.substr(drawn), kMaxKeptLineBytes)).append("\n");
      next_unkept_ = number + 1;
    }
  }
}

std::vector<Excerpt> Excerpts::finish(std::uint64_t last_line) {
  marks_.push_back(last_line);
  for (const std::uint64_t mark : marks_)
    keep(mark - std::min(mark, kLinesBefore), mark + kLinesAfter);
  return std::move(kept_);
}

}  // namespace muster::verdict::log
