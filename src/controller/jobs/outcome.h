#pragma once

#include "controller/protocol.h"

/// What a node's word on a job's end means.
namespace muster::controller {

/// As much of a node's text as is stored.
std::string clipped(std::string_view text);

/// By the script's status and the clock alone. `outcome` must have a status.
store::Finding judge(const store::JobRecord& job, const Outcome& outcome);

store::Finding out_of_memory(const store::Seat& seat);

/// Whether the script has ended badly, in a way that the loss of a node would explain.
bool may_be_victim(const store::JobRecord& job);

/// Whether a script that has ended is to run again. After its warning it is expected to save its
/// work and exit, in whatever way.
bool goes_on(const store::JobRecord& job, const Outcome& outcome);

}  // namespace muster::controller
