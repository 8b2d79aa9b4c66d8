#pragma once

#include <optional>
#include <string>

#include "verdict/log/words/transcript.h"

/// Where the message that starts at a position came from.
namespace muster::verdict::log {

/// The rank that labels it, unless other ranks said the same.
std::optional<std::uint32_t> only_speaker(const Transcript& lines, const Line& said);

/// The rank that the program itself names just above it, as in "MPI rank: 3 (out of 8)".
std::optional<std::uint32_t> rank_in_heading(const Transcript& lines, std::size_t position);

/// Whether one of the errors, or a frame just after them, shows that the program aborts its ranks.
bool shows_mpi_abort(const Transcript& lines, std::span<const std::size_t> errors);

/// "solver.py:12": the innermost frame of its traceback that is not in an installed package.
std::string place_of_error(const Transcript& lines, std::size_t position);

}  // namespace muster::verdict::log
