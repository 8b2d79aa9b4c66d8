#pragma once

#include "config/config.h"
#include "store/store.h"

namespace muster::controller {

/// Opens the cluster's queue, and begins a new epoch. It makes a queue only for a cluster that has
/// never had one, and refuses another cluster's.
Result<std::unique_ptr<store::Store>> open_queue(const config::Config& config,
                                                 const std::string& folder,
                                                 const std::function<void()>& before_writing);

/// The id of the cluster's queue, or nothing before its first start.
std::string known_cluster_id(const config::Config& config);

/// Makes the folder, which for the personal cluster is private.
Result<void> make_queue_folder(const config::Location& location, const std::string& folder);

}  // namespace muster::controller
