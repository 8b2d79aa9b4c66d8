#include "shepherd/pinning.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/host_list.h"

namespace muster::shepherd {
namespace {

std::string name_cpus(const os::Cpus& cpus) {
  return fmt::format("CPU{} {}", cpus.size() == 1 ? "" : "s", fold_numbers(cpus));
}

}  // namespace

std::optional<std::string> find_pile_up(
    std::span<const os::Cpus> ranks, const os::Cpus& online,
    const std::function<std::uint32_t(const os::Cpus&)>& count_cores) {
  std::map<os::Cpus, std::size_t> sharers;
  for (const os::Cpus& cpus : ranks) ++sharers[cpus];
  os::Cpus idle = online;
  for (const auto& shared : sharers) {
    std::erase_if(idle, [&](auto cpu) { return std::ranges::binary_search(shared.first, cpu); });
  }
  if (idle.empty()) return std::nullopt;

  for (const auto& [cpus, count] : sharers) {
    if (count < 2 || count_cores(cpus) != 1) continue;
    os::Cpus with_idle = cpus;
    with_idle.insert(with_idle.end(), idle.begin(), idle.end());
    if (count_cores(with_idle) > 1) {
      return fmt::format("{} ranks are pinned to one core ({}), and none runs on {}", count,
                         name_cpus(cpus), name_cpus(idle));
    }
  }
  return std::nullopt;
}

}  // namespace muster::shepherd
