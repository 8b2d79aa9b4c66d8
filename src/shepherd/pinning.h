#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "os/cpus.h"

namespace muster::shepherd {

/// Gives a warning if several ranks are confined to the same core while another core has no rank.
/// `ranks` holds each rank's allowed CPUs.
std::optional<std::string> find_pile_up(
    std::span<const os::Cpus> ranks, const os::Cpus& online,
    const std::function<std::uint32_t(const os::Cpus&)>& count_cores);

}  // namespace muster::shepherd
