#pragma once

#include "cli/watch/grid.h"

namespace muster::cli {

/// What the viewer of `muster top` has chosen, and the terminal's size.
struct Viewport {
  std::size_t columns = 80;
  std::optional<std::size_t> rows;  ///< Empty to draw it all.
  std::size_t first_job = 0;        ///< Drawing keeps it within the list.
  std::size_t jobs_shown = 0;       ///< Set by drawing.
  std::optional<UserId> only;       ///< Whose jobs to list.
  std::string trouble;              ///< Why the overview is stale.
};

/// No line is wider than the viewport, and there are no more than it has rows.
Strings draw_screen(const client::Overview& overview, const Legend& legend, Viewport& viewport);

}  // namespace muster::cli
