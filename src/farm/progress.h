#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/units.h"

namespace muster::farm {

struct Counts {
  std::size_t tasks = 0;
  std::size_t done = 0;  ///< By this run or an earlier one.
  std::size_t failed = 0;
  std::size_t hosts = 0;

  std::size_t left() const { return tasks - done - failed; }
};

/// Estimates the time left from the recent pace, so that it follows hosts as they come and go.
class Progress {
 public:
  /// To be called regularly.
  void note(Duration now, const Counts& counts);

  std::optional<Duration> time_left() const;

  /// With a bar if it fits in `columns`, and never wider. 0 gives a line for a log.
  std::string line(std::size_t columns) const;

 private:
  struct Sample {
    Duration time;
    std::size_t left;
  };

  Counts counts_;
  Duration now_{};
  std::deque<Sample> samples_;
};

/// As exact as is useful to a person: "1h20m", and not "1h20m3.412s".
std::string format_roughly(Duration duration);

}  // namespace muster::farm
