#pragma once

#include "cli/watch/screen.h"
#include "client/profile.h"

namespace muster::cli {

/// What one job uses, over time and by task. It keeps to the viewport as draw_screen does.
Strings draw_job_screen(const client::ProfiledJob& profiled, Instant now, const Legend& legend,
                        Viewport& viewport);

}  // namespace muster::cli
