#pragma once

#include "verdict/log/findings.h"

namespace muster::verdict::log {

/// A program's last words, and the file that holds them.
struct Testimony {
  const LastWords* words;
  const LogFile* file;

  /// The lines to quote, with the file's name.
  std::vector<Evidence> quotes() const;
};

/// The plainest of the errors that the files end on, if any does.
std::optional<Testimony> final_testimony(const Findings& findings);

/// The words that go with a root cause, which may be null. Where those beside it say little, it
/// takes the plainest error that another file ends on, as stdout often has the reason for an abort
/// that is reported on stderr. There must be a file.
Testimony testimony_for(const Finding* root, const Findings& findings);

}  // namespace muster::verdict::log
