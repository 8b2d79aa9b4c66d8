#pragma once

#include <functional>
#include <vector>

#include "verdict/log/excerpts.h"
#include "verdict/log/rule.h"
#include "verdict/log/words/line.h"

namespace muster::verdict::log {

/// The lines that were kept of one log, in order, each read in the light of those around it.
using Transcript = std::vector<Line>;

/// The rule that takes a line, or null.
using RuleOf = std::function<const Rule*(std::string_view)>;

/// The lines refer to the excerpts' text.
Transcript transcribe(const std::vector<Excerpt>& excerpts, const RuleOf& rule_of);

/// The position of the first line that has at least this number.
std::size_t position_of(const Transcript& lines, std::uint64_t number);

/// What the lines after an error show of the program.
enum class Sequel : std::uint8_t {
  kNothing,
  kNewWork,  ///< Progress of a new shape, which may yet be a report that is printed after any end.
  kResumed,  ///< The progress that it was printing before goes on.
};

Sequel sequel_of(std::span<const Line> lines, std::size_t position);

inline bool shows_progress_after(std::span<const Line> lines, std::size_t position) {
  return sequel_of(lines, position) != Sequel::kNothing;
}

}  // namespace muster::verdict::log
