#pragma once

#include <string>

#include "verdict/reports.h"
#include "wire/messages.h"

namespace muster::launch {

/// If this host has the file that others lack, a sentence on where, and on what to do. Otherwise
/// empty.
std::string where_leader_has(const verdict::HostProblem& problem, const wire::Job& job);

}  // namespace muster::launch
