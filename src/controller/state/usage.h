#pragma once

#include "controller/state/nodes.h"
#include "protocol/policy_calls.h"

/// Who has held how many CPUs for how long, and how long nodes have been off, by the month.
namespace muster::controller {

/// Charges an attempt that has just ended to its user and group.
void charge_attempt(const model::Job& job, ClusterState& state, schedule::Accounts& accounts,
                    Instant now);

/// Records the energy saved by a node that has just been woken.
void credit_sleep(Instant from, Instant until, const config::Config& config, ClusterState& state);

protocol::UsageReport report_usage(const protocol::ReportUsage& call, const config::Config& config,
                                   const ClusterState& state, const Nodes& nodes, Instant now);

}  // namespace muster::controller
