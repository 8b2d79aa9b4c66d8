#pragma once

#include <re2/re2.h>

#include <string_view>

/// The English that programs use when they fail. The expressions are for a line's text without its
/// label and box.
namespace muster::verdict::log {

struct Vocabulary {
  Vocabulary();

  // What stands before the text.
  const RE2 rank_label;
  const RE2 stamp;

  // Lines that are not the program's explanation.
  const RE2 system;
  const RE2 frame;
  const RE2 aside;
  const RE2 meter;  ///< A progress bar.

  // How plainly a line reports a failure.
  const RE2 warning;
  const RE2 innocent;  ///< Uses of alarming words that mean nothing, as in "RMS error".
  const RE2 error;
  const RE2 failure;
  const RE2 hint;
  const RE2 grievance;  ///< The hints that a run which goes well has no use for.

  const RE2 exception;
  const RE2 giving_up;  ///< With a grievance or a failure, this makes an error.
  const RE2 all_done;
  const RE2 value;  ///< As in "cells = 12".
  const RE2 advice;
  const RE2 relay;  ///< Passes on a failure that was explained earlier, as a wrapper does.
  const RE2 closing;
  const RE2 lead_in;
};

const Vocabulary& vocabulary();

/// Whether a word, in lower case, is one that an error message may hold without saying anything.
bool is_stock_word(std::string_view word);

}  // namespace muster::verdict::log
