#pragma once

#include <cstdint>
#include <optional>

#include "launch/plan.h"
#include "wire/ticket.h"

namespace muster::launch {

/// Hosts that the leader cannot call, such as the nodes of a batch job that is still queued. They
/// share one ticket, and join the pool by themselves.
enum class GroupId : std::uint32_t {};

/// The id of the shepherd on a group's first host. The group's other shepherds follow it.
ShepherdId first_shepherd_of(GroupId group);

/// Nothing for a shepherd that the roll call started.
std::optional<GroupId> group_of(ShepherdId shepherd);

/// Runs on one host of a group. It starts a shepherd on each of the plan's hosts, waits until all
/// have ended, and gives the exit code. `ticket` comes from HostPool::ticket_for.
int run_group(const Plan& plan, wire::Ticket ticket);

}  // namespace muster::launch
