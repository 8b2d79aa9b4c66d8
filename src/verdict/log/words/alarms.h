#pragma once

#include <optional>
#include <vector>

#include "verdict/log/words/transcript.h"

/// Finds the lines that report a failure. Distances are in signs of work, and not in lines, so that
/// frames, copies and a launcher's messages separate nothing.
namespace muster::verdict::log {

using Positions = std::vector<std::size_t>;

// Distances, as `weight_of` counts them.
inline constexpr int kErrorReach = 80;   // From the sign to an error.
inline constexpr int kFailureReach = 8;  // From the sign to a lesser alarm.
inline constexpr int kRunGap = 8;        // Between two errors of one run.

/// How much a line suggests that the program was at work, and not explaining itself.
int weight_of(const Line& line);

inline bool raises(const Line& line, Alarm alarm) { return line.is_text() && line.alarm >= alarm; }

/// Walks from `from` towards `to`, and gives the first alarm within `reach`. Copies count once, and
/// a verdict of Muster's ends the walk.
std::optional<std::size_t> nearest(const Transcript& lines, std::size_t from, std::size_t to,
                                   Alarm alarm, int reach);

/// The alarms around the one at `position` that no work separates from it, in order.
Positions run_of(Alarm alarm, const Transcript& lines, std::size_t position);

/// The position of the error that the lines before `end` finish on, with no sign after it that the
/// program went on.
std::optional<std::size_t> final_error(const Transcript& lines, std::size_t end);

}  // namespace muster::verdict::log
