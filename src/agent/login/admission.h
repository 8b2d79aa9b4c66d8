#pragma once

#include "agent/attempt_file.h"
#include "protocol/policy_calls.h"

/// Who may log in to a node. Does no I/O.
namespace muster::agent {

/// The user's attempts that may still be running, the latest first.
std::vector<Assignment> attempts_of(UserId user, std::vector<AttemptFile> files);

/// `list` is the controller's answer to that user.
bool has_booking(UserId user, const std::string& node, const protocol::BookingList& list,
                 Instant now);

}  // namespace muster::agent
