#pragma once

#include "agent/attempt_file.h"

/// A job's own /tmp and /dev/shm. Each is a folder in the node's, where only root can reach it, and
/// every process that the keeper starts mounts the same two. These do nothing unless the site has
/// asked for that and we are root.
namespace muster::agent {

Result<void> make_private_tmp(const Assignment& assignment);

/// Gives the calling process mounts of its own.
Result<void> enter_private_tmp(const Assignment& assignment);

/// Those that exist. Remove them only when none of the job's processes lives.
Strings leftover_private_tmp(const Assignment& assignment);

}  // namespace muster::agent
