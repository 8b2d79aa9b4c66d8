#pragma once

#include "base/text.h"

/// A personal cluster's place in its user's own systemd. There it outlives the login that started
/// it, and is delegated the cgroup controllers that enforce its jobs' limits.
namespace muster::main_program {

/// The cgroup of the scope that this process was started in. Empty if there is none.
std::string own_user_scope();

/// Runs `command`, which leaves a daemon behind, in a new scope. False if it did not: where there
/// is no such systemd, inside another batch system's job, or when we are in a scope already.
bool start_in_user_scope(const Strings& command);

}  // namespace muster::main_program
