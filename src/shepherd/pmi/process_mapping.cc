#include "shepherd/pmi/process_mapping.h"

#include <fmt/core.h>

#include <vector>

namespace muster::shepherd::pmi {
namespace {

constexpr std::size_t kMaxBytes = 673;  // MPICH 4.0 has room for no more, whatever we announce.

std::optional<std::string> encode(std::span<const std::uint32_t> hosts) {
  const auto run_at = [&](std::size_t start) {
    std::size_t end = start;
    while (end < hosts.size() && hosts[end] == hosts[start]) ++end;
    return end - start;
  };
  std::string text = "(vector";
  for (std::size_t at = 0; at < hosts.size() && text.size() < kMaxBytes;) {
    const std::uint32_t first = hosts[at];
    const std::size_t each = run_at(at);
    std::uint32_t count = 0;
    for (; at < hosts.size() && hosts[at] == first + count && run_at(at) == each; ++count)
      at += each;
    text += fmt::format(",({},{},{})", first, count, each);
  }
  return text.size() < kMaxBytes ? std::optional(text + ")") : std::nullopt;
}

/// The length of the shortest start that, repeated, gives all of `hosts` (Knuth, Morris and Pratt).
std::size_t period_of(std::span<const std::uint32_t> hosts) {
  std::vector<std::size_t> border(hosts.size());
  for (std::size_t i = 1, length = 0; i < hosts.size(); ++i) {
    while (length > 0 && hosts[i] != hosts[length]) length = border[length - 1];
    if (hosts[i] == hosts[length]) ++length;
    border[i] = length;
  }
  return hosts.size() - border.back();
}

}  // namespace

std::optional<std::string> process_mapping(std::span<const std::uint32_t> host_of_rank) {
  auto in_full = encode(host_of_rank);
  return in_full ? in_full : encode(host_of_rank.first(period_of(host_of_rank)));
}

}  // namespace muster::shepherd::pmi
