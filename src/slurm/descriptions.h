#pragma once

#include "slurm/selection.h"

/// What `scontrol show` prints. Each of the strings is a line of Key=Value pairs.
namespace muster::slurm {

Strings describe_job(const Listed& listed, Instant now);

/// A step of a running job, or its script if `step` is null.
Strings describe_step(const Listed& listed, const model::Step* step);

Strings describe_node(const protocol::NodeView& node);
Strings describe_partition(const protocol::QueueView& queue, bool is_default,
                           const std::vector<protocol::NodeView>& nodes);
/// What `scontrol --details` adds for each node. Only the node knows which CPUs they are.
Strings describe_allocation(const model::Attempt& attempt);

Strings describe_configuration(const Connection& connection);
Strings describe_reservation(const model::Booking& booking, Instant now);

}  // namespace muster::slurm
