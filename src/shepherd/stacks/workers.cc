#include "shepherd/stacks/workers.h"

#include <map>
#include <optional>
#include <set>

#include "base/text.h"
#include "os/process_table.h"

namespace muster::shepherd::stacks {
namespace {

/// Where several ranks each run a torchrun of their own, its numbers repeat. Such workers go by
/// `launcher`, the rank that started them.
std::optional<Rank> worker_rank_of(pid_t process, Rank launcher) {
  const std::string environment = os::proc_file(process, "environ");
  const auto value = [&](std::string_view name) { return os::variable_in(environment, name); };
  const auto rank = parse_integer<std::uint32_t>(value("RANK"));
  // RANK alone would not do. Many programs set it themselves, and their helpers inherit it.
  if (!rank || value("TORCHELASTIC_RUN_ID").empty()) return std::nullopt;
  const bool is_unique =
      value("WORLD_SIZE") != value("LOCAL_WORLD_SIZE") || value("MUSTER_SIZE") == "1";
  return is_unique ? Rank{*rank} : launcher;
}

pid_t parent_of(pid_t process) {
  return os::status_of(process).value_or(os::ProcessStatus{}).parent;
}

std::vector<StackQuery::Target> workers_of(const StackQuery::Target& rank) {
  const Rank own = rank.process.rank;
  if (rank.family.size() == 1 || worker_rank_of(rank.family.front(), own)) return {rank};
  std::map<pid_t, Rank> numbers;
  std::set<pid_t> launchers;
  for (const pid_t process : rank.family) {
    const pid_t parent = parent_of(process);
    if (numbers.contains(parent)) {
      numbers[process] = numbers.at(parent);
    } else if (const auto number = worker_rank_of(process, own)) {
      numbers[process] = *number;
      launchers.insert(parent);
    }
  }
  if (numbers.empty()) return {rank};
  std::map<Rank, std::vector<pid_t>> families;
  for (const pid_t process : rank.family) {
    if (numbers.contains(process)) families[numbers.at(process)].push_back(process);
  }
  // Whatever else the rank has started may be working, and must still count.
  for (const pid_t process : rank.family) {
    if (!numbers.contains(process) && !launchers.contains(process))
      families.begin()->second.push_back(process);
  }
  std::vector<StackQuery::Target> workers;
  workers.reserve(families.size());
  for (auto& [number, family] : families)
    workers.push_back({{rank.process.world, number}, std::move(family)});
  return workers;
}

}  // namespace

std::vector<StackQuery::Target> with_workers_apart(const std::vector<StackQuery::Target>& ranks) {
  std::vector<StackQuery::Target> targets;
  for (const StackQuery::Target& rank : ranks) {
    for (StackQuery::Target& worker : workers_of(rank)) targets.push_back(std::move(worker));
  }
  return targets;
}

}  // namespace muster::shepherd::stacks
