#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster::agent::checkpoint {

/// Takes the supplementary groups out of one of CRIU's core-*.img files, which each describe a
/// thread. CRIU would set them, which a user may not do. Without them, a restored thread has the
/// groups that its user has then. Nothing if the file is not in CRIU's format.
std::optional<std::string> without_groups(std::string_view core_file);

}  // namespace muster::agent::checkpoint
