#pragma once

#include "model/spec.h"

namespace muster::model {

/// A line of the operations log.
struct LogEntry {
  enum class Level : std::uint8_t { kInfo, kWarning, kAlert };

  std::uint64_t id = 0;  ///< Given by the store. Rises with each entry.
  Instant at;
  Level level = Level::kInfo;
  std::string topic;  ///< One word, such as "power", or a check's name.
  Strings nodes;
  std::string text;
  std::optional<UserId> by;  ///< Empty if Muster wrote it.
  std::string failed_part;   ///< Set if it counts in the reliability report.
  std::uint32_t failures = 0;

  /// "2031-03-09", for a note that was dated with no time of day. `at` is then its writer's
  /// midnight, which is on the day before for every reader to the west.
  std::string day;

  /// Any other entry is dropped once the log is too long.
  bool is_kept() const { return topic == "note" || failures != 0; }

  bool is_at_least(Level least) const {
    return level == least || level == Level::kAlert || least == Level::kInfo;
  }

  MUSTER_FIELDS({1, id}, {2, at}, {3, level}, {4, topic}, {5, nodes}, {6, text}, {7, by},
                {8, failed_part}, {9, failures}, {10, day})
};

MUSTER_LABELS(LogEntry::Level, {kInfo, "info"}, {kWarning, "warning"}, {kAlert, "alert"})

}  // namespace muster::model
