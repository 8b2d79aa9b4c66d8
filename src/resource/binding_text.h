#pragma once

#include "base/error.h"
#include "resource/topology.h"

/// The lists of CPUs, GPUs and NUMA nodes that the launchers' binding options take.
namespace muster::resource {

using Numbers = std::vector<std::uint32_t>;  ///< Rising.

/// "4-7,0", or "0x1f" for the one number 31.
Result<Numbers> parse_numbers(std::string_view text);

/// The bits of a hexadecimal mask of any length, with or without "0x".
Result<Numbers> parse_mask(std::string_view text);

/// One entry for each rank, read by `parse_entry`. "0*4" stands for four entries of "0".
Result<std::vector<Numbers>> parse_entries(std::string_view text, char separator,
                                           Result<Numbers> (*parse_entry)(std::string_view));

}  // namespace muster::resource
