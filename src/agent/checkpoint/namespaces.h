#pragma once

#include <sys/types.h>

#include "base/error.h"

/// The namespaces of a job that can be saved. They are made by its user, with no privilege. Inside
/// them CRIU has power over the job's processes, and over nothing that the user had not.
namespace muster::agent::checkpoint {

/// Enters a new user namespace, where we keep our ids, and a new mount namespace. Our next child is
/// the first process of a new PID namespace, so that the job's ids are free on any node.
Result<void> enter_namespaces();

/// These two are for that child. A job's own /dev/shm can move with it.
Result<void> mount_proc();
Result<void> mount_shared_memory();

/// Lets the programs that we start from now on keep our capabilities within the namespace.
Result<void> pass_on_capabilities();

/// New processes in the namespace get ids above this one.
Result<void> skip_pids_to(pid_t last);

}  // namespace muster::agent::checkpoint
