#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "wire/farm_messages.h"

namespace muster::farm {

/// The options that say what a task needs, by name and as typed, for they may hold placeholders.
using NeedOptions = std::map<std::string, std::string>;

/// `name` is cpus, ranks, memory, gpus or time-limit.
Result<void> set_need(wire::Needs& needs, std::string_view name, std::string_view value);

/// `usual`, changed by options such as "--cpus 4 --memory=2G".
Result<wire::Needs> parse_needs(std::string_view options, wire::Needs usual);

/// "4 slots, 2.0 GiB and 1 GPU".
std::string describe_resources(std::uint32_t slots, std::uint64_t memory_bytes, std::uint32_t gpus);

}  // namespace muster::farm
