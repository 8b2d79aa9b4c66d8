#pragma once

#include <string>

#include "base/units.h"

namespace muster::shepherd {

/// Holds back a stream's unfinished line, so that it is never mixed with another rank's.
class LineBuffer {
 public:
  /// A longer line is passed on in pieces.
  static constexpr std::size_t kMaxLineBytes = 4 * kMiB;

  /// New bytes are to be appended here, which saves copying them.
  std::string& inbox() { return held_; }

  /// Gives every line that is now complete.
  [[nodiscard]] std::string take_lines();

  /// Gives the unfinished line.
  [[nodiscard]] std::string flush();

  bool empty() const { return held_.empty(); }

  /// Whether the unfinished line redraws itself with \r, and so may never be finished.
  bool holds_progress_bar() const { return redraws_ && !held_.empty(); }

 private:
  std::string held_;
  std::size_t scanned_ = 0;
  bool redraws_ = false;
};

}  // namespace muster::shepherd
