#pragma once

#include <optional>

#include "farm/failures.h"
#include "farm/journal/journal.h"
#include "farm/progress.h"

namespace muster::farm {

/// How a run of a farm has ended.
struct Summary {
  const TaskList& tasks;
  const Journal& journal;
  const Failures& failures;
  Counts counts;
  Duration time{};
  Strings hosts;
  Strings set_aside;
  std::optional<verdict::Judgement> stopped;  ///< Why it ended early.

  int exit_code() const;
  std::string text() const;
  Json json() const;
};

}  // namespace muster::farm
