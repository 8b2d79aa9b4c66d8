#pragma once

#include "cli/watch/grid.h"

namespace muster::cli {

/// What the viewer of `muster top` has chosen, and the terminal's size.
struct Viewport {
  std::size_t columns = 80;
  std::optional<std::size_t> rows;  ///< Empty to draw it all.
  std::size_t first_item = 0;       ///< Drawing keeps it within the list.
  std::size_t items_shown = 0;      ///< Set by drawing.
  std::optional<UserId> only;       ///< Whose jobs to list.
  std::string trouble;              ///< Why what is shown is stale.
};

/// No line is wider than the viewport, and there are no more than it has rows.
Strings draw_screen(const client::Overview& overview, const Legend& legend, Viewport& viewport);

/// Says how much of a list of `count` items there is room for, and keeps the scrolling within it.
void fit_list(Viewport& viewport, std::size_t count, std::size_t room);

/// Adds the last line: any trouble, or else the part of the list that is shown, `note` and `keys`.
void finish_screen(Strings& lines, std::size_t count, std::string_view note, std::string_view keys,
                   const Legend& legend, const Viewport& viewport);

}  // namespace muster::cli
