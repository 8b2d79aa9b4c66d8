#include "verdict/log/words/alarms.h"

#include <algorithm>
#include <set>

namespace muster::verdict::log {
namespace {

using Kind = Line::Kind;

bool was_got_over(std::span<const Line> lines, std::size_t error) {
  // R prints an error that the script catches as it does any other, but then goes on printing
  // values.
  const bool is_of_r =
      lines[error].text.starts_with("Error in ") && contains(lines[error].text, " :");
  const auto is_value = [](const Line& line) { return line.raw.starts_with("[1] "); };
  return shows_progress_after(lines, error) ||
         (is_of_r && std::ranges::any_of(lines.subspan(error), is_value));
}

}  // namespace

int weight_of(const Line& line) {
  if (line.kind == Kind::kProgress) return 3;
  return line.is_text() && line.alarm < Alarm::kFailure && line.substance != 0 && !line.is_value
             ? 1
             : 0;
}

std::optional<std::size_t> nearest(const Transcript& lines, std::size_t from, std::size_t to,
                                   Alarm alarm, int reach) {
  std::set<std::string_view> seen;
  for (std::size_t at = from; at != to && reach >= 0;) {
    const std::size_t position = from < to ? at++ : --at;
    const Line& line = lines[position];
    if (line.is_verdict) break;
    if (raises(line, alarm)) return position;
    if (seen.insert(line.text).second) reach -= weight_of(line);
  }
  return std::nullopt;
}

Positions run_of(Alarm alarm, const Transcript& lines, std::size_t position) {
  const int gap = alarm == Alarm::kError ? kRunGap : 1;
  Positions run{position};
  // Lines that only say "error" may come long after the one that says why.
  bool has_substance = lines[position].substance >= 2 || alarm != Alarm::kError;
  while (const auto earlier =
             nearest(lines, run.back(), 0, alarm, has_substance ? gap : kErrorReach / 2)) {
    run.push_back(*earlier);
    has_substance = has_substance || lines[*earlier].substance >= 2;
  }
  std::ranges::reverse(run);
  while (const auto later = nearest(lines, run.back() + 1, lines.size(), alarm, gap))
    run.push_back(*later);
  return run;
}

std::optional<std::size_t> final_error(const Transcript& lines, std::size_t end) {
  constexpr int kEpilogue = 40;  // A script or a site may print a report after any job.
  const auto error = nearest(lines, end, 0, Alarm::kError, kEpilogue);
  if (error && !was_got_over(std::span(lines).first(end), *error)) return error;
  // After a failure that is not called an error, little but a dump of values may follow.
  int calm = 0;
  for (std::size_t at = end; at-- > 0 && calm <= 1;) {
    const Line& line = lines[at];
    if (raises(line, Alarm::kFailure))
      return was_got_over(std::span(lines).first(end), at) ? std::nullopt : std::optional(at);
    if (line.is_farewell || line.is_verdict) break;
    const bool is_dump = line.is_value || line.substance == 0 || line.text.ends_with(':');
    if (!is_dump && (line.is_text() || line.kind == Kind::kProgress)) calm += weight_of(line);
  }
  return std::nullopt;
}

}  // namespace muster::verdict::log
