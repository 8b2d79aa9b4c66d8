#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace muster::shepherd::pmi {

/// The value of PMI_process_mapping: "(vector,(FIRST_HOST,HOSTS,RANKS_EACH),...)", a list that
/// repeats if it is shorter than the world. Nothing if it would be long enough to crash MPICH; the
/// ranks then compare host names, which is slower.
std::optional<std::string> process_mapping(std::span<const std::uint32_t> host_of_rank);

}  // namespace muster::shepherd::pmi
