#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace muster {

inline constexpr std::size_t kMaxHosts = 100'000;

/// Splits at the commas and spaces that are outside brackets: "a,n[1,3]" gives two items.
std::vector<std::string_view> split_host_list(std::string_view list);

/// "a,n[01-03,7],r[1-2]x[1-2]" in full and in order. Refuses more than kMaxHosts names.
Result<Strings> expand_hosts(std::string_view list);

/// A short list, sorted and without repeats, that expand_hosts reads back as these names.
std::string fold_hosts(std::span<const std::string> names);

/// "0-3,7", sorted and without repeats.
std::string fold_numbers(std::span<const std::uint32_t> numbers);

/// The inverse of fold_numbers, as the kernel lists CPUs. Gives nothing for a malformed list.
std::vector<std::uint32_t> expand_numbers(std::string_view list);

/// The name without its domain. An IP address is left whole.
std::string_view short_host_name(std::string_view name);

}  // namespace muster
