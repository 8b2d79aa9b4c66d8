#pragma once

namespace muster::agent {

/// Has each of our user's keepers on this host end its job, and returns when all have gone. The
/// jobs are requeued once the agent has said so.
void stop_keepers();

}  // namespace muster::agent
