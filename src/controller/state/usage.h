#pragma once

#include "controller/state/nodes.h"

/// Who has held how many CPUs for how long, and how long nodes have been off, by the month.
namespace muster::controller {

/// For an attempt that has just ended.
void charge_attempt(const store::JobRecord& job, Books& books, schedule::Accounts& accounts,
                    Instant now);

/// For a node that has just been woken.
void credit_sleep(Instant from, Instant until, const Config& config, Books& books);

client::UsageReport report_usage(const client::ReportUsage& call, const Config& config,
                                 const Books& books, const Nodes& nodes, Instant now);

}  // namespace muster::controller
