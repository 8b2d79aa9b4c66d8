#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "os/cpus.h"

namespace muster::shepherd {

/// Says so if some of the ranks, whose allowed CPUs these are, are confined to one and the same
/// core while another core has no rank.
std::optional<std::string> find_pile_up(
    std::span<const os::Cpus> ranks, const os::Cpus& online,
    const std::function<std::uint32_t(const os::Cpus&)>& count_cores);

}  // namespace muster::shepherd
