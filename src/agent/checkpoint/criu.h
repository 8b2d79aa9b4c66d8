#pragma once

#include <sys/types.h>

#include <optional>

#include "base/environment.h"
#include "base/text.h"

/// Running CRIU. Each of these blocks.
namespace muster::agent::checkpoint {

/// If this node can offer checkpoints, gives the name of its instruction set.
std::optional<std::string> check_node();

/// Names the features in /proc/cpuinfo by which programs choose their code.
std::string instruction_set_in(std::string_view cpuinfo);

/// While the tree stands still, this program is run in `image`, with `hook_variables`. If that
/// fails, so does the dump. The tree runs on unless the dump is final and succeeds.
Result<void> dump(pid_t root, const std::string& image, bool is_final,
                  const Environment& hook_variables);

/// The root of the tree becomes an orphan.
Result<void> restore(const std::string& image);

/// The line of CRIU's log that explains a failure, in plainer words where we know them.
std::string explain_failure(std::string_view log);

/// Starts a line by which the hook says why it has failed.
inline constexpr std::string_view kHookPrefix = "muster-checkpoint: ";

}  // namespace muster::agent::checkpoint
