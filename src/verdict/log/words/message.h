#pragma once

#include <vector>

#include "verdict/log/words/transcript.h"

namespace muster::verdict::log {

/// One thing that a program said, which may take several lines.
struct Message {
  std::vector<std::size_t> lines;  ///< Positions in the transcript, in order.
  std::string text;                ///< Those lines as one.
  Alarm alarm = Alarm::kNone;
  int substance = 0;
};

/// The message that the line at `position` belongs to. A heading is followed forwards to what it
/// heads, and a closing line backwards to what it closes.
Message message_at(const Transcript& lines, std::size_t position);

/// The message that ends with the last text before `position`, if no progress lies between.
Message message_before(const Transcript& lines, std::size_t position);

}  // namespace muster::verdict::log
