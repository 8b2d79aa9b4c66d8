#include "verdict/log/words/origin.h"

#include <re2/re2.h>

#include <algorithm>

namespace muster::verdict::log {
namespace {

/// Empty unless the line is a frame in the user's own source.
std::string own_place(const Line& line) {
  static const RE2 kPlace(R"(^(?:File "|@ (?:\w+ )?)([^"<: ]+)(?:", line |:)(\d+))", RE2::Latin1);
  static const RE2 kInstalled(R"(-packages/|^/usr/|/lib/python|\.julia/|^\./|\.pyx$)", RE2::Latin1);
  std::string file;
  std::string number;
  if (!RE2::PartialMatch(line.text, kPlace, &file, &number) || RE2::PartialMatch(file, kInstalled))
    return "";
  return file + ":" + number;
}

}  // namespace

std::optional<std::uint32_t> only_speaker(const Transcript& lines, const Line& said) {
  const bool is_shared = std::ranges::any_of(lines, [&](const Line& line) {
    return line.rank && line.rank != said.rank && line.shape == said.shape;
  });
  return is_shared ? std::nullopt : said.rank;
}

std::optional<std::uint32_t> rank_in_heading(const Transcript& lines, std::size_t position) {
  constexpr std::size_t kReach = 6;
  static const RE2 kRank(R"((?i)^mpi[ _]rank: (\d{1,9})\b)", RE2::Latin1);
  const std::size_t end = std::min(position + kReach / 2, lines.size());
  for (std::size_t at = position - std::min(position, kReach); at < end; ++at) {
    if (std::uint32_t rank = 0; RE2::PartialMatch(lines[at].text, kRank, &rank)) return rank;
  }
  return std::nullopt;
}

bool shows_mpi_abort(const Transcript& lines, std::span<const std::size_t> errors) {
  constexpr std::size_t kReach = 8;
  static const RE2 kAbort(R"((?i:abort\w*[ _]mpi|mpi[ _]abort)|^ *\d+: +ABORT)", RE2::Latin1);
  static const RE2 kFrame(R"((?i)[a-z]_abort|abort_[a-z])", RE2::Latin1);
  const std::size_t end = std::min(errors.back() + kReach, lines.size());
  return std::ranges::any_of(
      std::span(lines).subspan(errors.front(), end - errors.front()), [](const Line& line) {
        return RE2::PartialMatch(std::string(line.raw),
                                 line.kind == Line::Kind::kFrame ? kFrame : kAbort);
      });
}

std::string place_of_error(const Transcript& lines, std::size_t position) {
  constexpr std::size_t kReach = 60;
  // Python prints the frames before the exception, and Julia after it.
  for (std::size_t at = position; at-- > 0 && position - at < kReach && !lines[at].is_text();) {
    if (std::string place = own_place(lines[at]); !place.empty()) return place;
  }
  for (std::size_t at = position + 1; at < std::min(position + kReach, lines.size()); ++at) {
    if (lines[at].alarm == Alarm::kError || lines[at].text.starts_with("File ")) break;
    if (std::string place = own_place(lines[at]); !place.empty()) return place;
  }
  return "";
}

}  // namespace muster::verdict::log
