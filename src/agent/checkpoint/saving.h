#pragma once

#include <sys/types.h>

#include "agent/checkpoint/order.h"

/// Saving and restoring a job, from inside its namespaces. Each of these blocks.
namespace muster::agent::checkpoint {

/// The script's id in its PID namespace.
inline constexpr pid_t kScriptPid = 2;

/// After a failure the job runs on, and the image before stays the latest.
Result<void> save(const Order& order, bool is_final);

/// The part of `save` that CRIU runs as its hook, in the image's folder, while the job stands
/// still.
Result<void> complete_image(const Order& order, const Environment& hook_variables);

/// Gives a note for the job's history. After a failure the job's files are as they were.
Result<std::string> restore_from(const Order& order, const std::string& image);

}  // namespace muster::agent::checkpoint
