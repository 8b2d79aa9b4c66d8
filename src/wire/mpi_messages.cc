#include "wire/mpi_messages.h"

#include <fmt/core.h>

#include <algorithm>

#include "wire/codec.h"

namespace muster::wire {

std::vector<Rank> ranks_on(const Layout& layout, std::string_view host) {
  const auto position = std::ranges::find(layout.hosts, host) - layout.hosts.begin();
  std::vector<Rank> ranks;
  for (std::size_t rank = 0; rank < layout.host_of_rank.size(); ++rank) {
    if (layout.host_of_rank[rank] == position) ranks.push_back(id_at<Rank>(rank));
  }
  return ranks;
}

std::uint32_t program_of(const Layout& layout, Rank rank) {
  std::uint32_t program = 0;
  for (std::uint32_t left = number(rank); left >= layout.program_sizes.at(program); ++program) {
    left -= layout.program_sizes[program];
  }
  return program;
}

Question question_of(Protocol protocol, const Fence& fence) {
  std::vector<ProcessId> members = fence.members;
  std::ranges::sort(members);
  const std::uint64_t hash = stable_hash(encode(members), fence.connects_worlds ? 1 : 0);
  // The top bit keeps it clear of the questions that are simply counted.
  return {protocol, hash | 1ULL << 63};
}

std::string world_name(std::string_view launch_name, WorldId world) {
  return fmt::format("{}@{}", launch_name, number(world) + 1);  // Open MPI keeps 0 for daemons.
}

std::optional<WorldId> parse_world_name(std::string_view launch_name, std::string_view name) {
  const auto [launch, suffix] = cut(name, '@');
  const auto count = parse_integer<std::uint32_t>(suffix);
  if (launch != launch_name || count.value_or(0) == 0) return std::nullopt;
  return WorldId{*count - 1};
}

}  // namespace muster::wire
