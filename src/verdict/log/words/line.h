#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "verdict/reading.h"

namespace muster::verdict::log {

/// One line of a log, and what its wording shows. This knows the habits that programs share, and no
/// program by name.
struct Line {
  enum class Kind : std::uint8_t {
    kBlank,
    kBorder,    ///< The edge of a box.
    kSystem,    ///< A launcher's, a scheduler's or an MPI library's line, and not the program's.
    kFrame,     ///< Part of a stack trace.
    kAside,     ///< A place in the source, a version, or where to ask for help.
    kProgress,  ///< One of many lines that differ only in their numbers.
    kText,
  };

  std::uint64_t number = 0;
  std::string_view raw;
  std::string text;   ///< Without its rank label, time stamp and box, and with single blanks.
  std::string shape;  ///< The same, with each number replaced by 0.
  std::optional<std::uint32_t> rank;
  std::size_t indent = 0;  ///< After the label.
  Kind kind = Kind::kText;

  Alarm alarm = Alarm::kNone;
  int substance = 0;          ///< How many of its words are not those of every error message.
  bool is_warning = false;    ///< It calls itself a warning or a note, and so raises no alarm.
  bool is_worried = false;    ///< It is a warning that speaks of trouble.
  bool is_exception = false;  ///< It gives an exception's type.
  bool is_closing = false;    ///< It says that the program stops.
  bool is_value = false;      ///< As in "cells = 12". Programs dump such lines around an error.
  bool gives_up = false;      ///< It says so in a word that leaves no doubt, such as "aborting".
  bool is_farewell = false;   ///< It says only "done", as a script may after any end.
  bool is_verdict = false;    ///< It starts a verdict of Muster's, and so ends a step.
  bool is_advice = false;     ///< It says what to do, and not what is wrong.
  bool is_relay = false;      ///< It passes on a failure that was explained earlier.
  bool is_lead_in = false;    ///< It announces the reason, as "Additional information:" does.

  bool is_text() const { return kind == Kind::kText; }
};

/// Looks at the line alone. So it finds no progress, and only some of the frames.
Line read_line(std::uint64_t number, std::string_view raw);

}  // namespace muster::verdict::log
