#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The data of a PMI fence: a line "KEY VALUE" for each pair. The leader sorts it once, so that
/// each of thousands of hosts can search it as it arrives, and none has to take it apart.
namespace muster::wire {

std::string pair_line(std::string key, std::string value);

/// Of lines with the same key, the last is kept.
std::string sorted_pairs(std::string_view lines);

std::optional<std::string> find_pair(std::string_view sorted, std::string key);

}  // namespace muster::wire
