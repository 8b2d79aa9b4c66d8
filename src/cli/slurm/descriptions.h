#pragma once

#include "cli/slurm/selection.h"

/// What `scontrol show` prints. Each of the strings is a line of Key=Value pairs.
namespace muster::cli::slurm {

Strings describe_job(const Listed& listed, Instant now);
Strings describe_node(const client::NodeView& node);
Strings describe_partition(const client::QueueView& queue, bool is_default,
                           const std::vector<client::NodeView>& nodes);
Strings describe_configuration(const Site& site);
Strings describe_reservation(const store::Booking& booking, Instant now);

}  // namespace muster::cli::slurm
