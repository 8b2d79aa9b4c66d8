#pragma once

namespace muster::agent {

/// Gives this process, and so the job that it keeps, System V IPC objects and POSIX message queues
/// of their own, with the node's limits on them. They go when the job does, and logind cannot see
/// them. It does nothing unless we are root, or if the job's other nodes may share this node's.
void enter_private_ipc(bool has_other_nodes);

}  // namespace muster::agent
