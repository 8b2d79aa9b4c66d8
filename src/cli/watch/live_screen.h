#pragma once

#include "cli/watch/screen.h"

namespace muster::cli {

/// Draws what was fetched, at whatever size the terminal has by then.
using Picture = std::function<Strings(Viewport&)>;

/// It is called on another thread. `only` is the viewport's.
using FetchPicture = std::function<Result<Picture>(client::Client&, std::optional<UserId> only)>;

/// Sets the viewport's size from the terminal, and keeps any dimension that it does not report.
void measure_terminal(Viewport& viewport);

/// Shows `first`, and a new picture each period, until the viewer quits.
[[noreturn]] void show_live(os::Fd keyboard, client::Client cluster, FetchPicture fetch,
                            Picture first, Viewport viewport, Duration period);

}  // namespace muster::cli
