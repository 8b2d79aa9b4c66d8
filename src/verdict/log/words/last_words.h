#pragma once

#include <optional>
#include <vector>

#include "verdict/log/words/message.h"

namespace muster::verdict::log {

/// A program's own explanation of its failure.
struct LastWords {
  std::string text;              ///< One line. Empty if the program said nothing.
  Alarm alarm = Alarm::kNone;    ///< With kNone, it is only the last thing that was printed.
  std::vector<Evidence> quotes;  ///< The lines of the words and of related errors, with no file.
  std::uint64_t line = 0;        ///< The number of the line that the words start on.
  std::optional<std::uint32_t> rank;  ///< If one rank alone is shown to have said it.
  std::string raised_at;              ///< "solver.py:12", if a traceback shows that.
  bool is_terse = false;              ///< It says little more than that something failed.
  bool is_exception = false;
  bool is_mpi_abort = false;  ///< The program names its rank, or speaks of aborting MPI.
};

/// What the program said about a failure whose first sign is the line at `sign`, or else the end.
///
/// Errors come in a run, of which the first is the cause and the rest pass it on. So it goes back
/// from the sign to the nearest error, then to the start of that run, and takes the first message
/// there that says something. With no error, it takes the last thing that is not progress.
LastWords last_words(const Transcript& lines, std::size_t sign);

/// The words of the message that holds the line at `position`.
LastWords words_at(const Transcript& lines, std::size_t position);

/// A line as it is quoted. A long one loses its middle.
std::string as_quote(std::string_view line);

}  // namespace muster::verdict::log
