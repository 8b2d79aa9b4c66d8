#include "agent/assign.h"

#include <fmt/core.h>

#include "agent/hardware.h"
#include "base/arithmetic.h"

namespace muster::agent {
namespace {

/// A job's share goes by its CPUs, but even one CPU gets enough for a program of many idle threads.
std::uint64_t process_limit_of(std::uint64_t for_all, std::uint64_t cpus, std::uint64_t all_cpus) {
  const std::uint64_t least = std::min<std::uint64_t>(4096, for_all / 2);
  return std::clamp(for_all * cpus / std::max<std::uint64_t>(all_cpus, 1), least, for_all);
}

/// Denies the files of the GPUs that it was not given. The drivers then count only the cards that
/// it can open, so its own get new numbers.
void confine_to_own_gpus(Assignment& given, const resource::Gpus& all, const NodeFacts& node) {
  std::set<std::string> settled;
  for (const resource::Gpu& gpu : given.hardware.gpus)
    settled.insert(gpu.device_files.begin(), gpu.device_files.end());
  std::set<std::uint32_t> hidden_cards;
  for (const resource::Gpu& gpu : all) {
    for (const std::string& file : gpu.device_files) {
      if (!settled.insert(file).second || !node.can_deny(file)) continue;
      given.denied_devices.push_back(file);
      if (file == gpu.device_files.front()) hidden_cards.insert(gpu.card);
    }
  }
  for (resource::Gpu& gpu : given.hardware.gpus) {
    const auto hidden_before =
        std::distance(hidden_cards.begin(), hidden_cards.lower_bound(gpu.card));
    if (hidden_before != 0 && gpu.id == std::to_string(gpu.card))
      gpu.node_id = std::exchange(gpu.id, std::to_string(gpu.card - hidden_before));
    gpu.device_files.clear();  // The job's other nodes are sent the rest.
  }
}

}  // namespace

Assignment assign(protocol::StartAttempt start, const NodeFacts& node, resource::Share busy,
                  std::string token) {
  const resource::Hardware offered = as_declared(node.hardware, start.node.cpus, start.gpu_types);
  resource::Share broken;
  for (std::uint32_t gpu = 0; gpu < offered.gpus.size(); ++gpu) {
    if (std::ranges::count(node.bad_cards, offered.gpus[gpu].card) != 0) broken.gpus.push_back(gpu);
  }
  busy += broken;
  Assignment given{.start = std::move(start),
                   .token = std::move(token),
                   .gpu_vendor = vendor_of(offered.gpus),
                   .keeper_groups = node.keeper_groups,
                   .config_file = node.config_file};
  const resource::Amounts& wanted = given.own().resources;
  const model::CpuRequest& cpus = given.start.spec.first().cpus;
  const std::uint32_t sockets = cpus.tasks_per_socket != 0
                                    ? divide_up(given.own().tasks, cpus.tasks_per_socket)
                                    : cpus.least.sockets;
  given.share = pick(offered, busy, wanted, std::max(sockets, 1U));
  // On a node that has shrunk under its jobs, CPUs are shared until those have ended.
  given.share += pick(offered, given.share, {.cpus = wanted.cpus - given.share.cpus.size()});
  given.hardware = offered.within(given.share);
  given.process_limit =
      process_limit_of(node.processes_for_jobs, wanted.cpus, given.start.node.cpus);
  // A node that offers no GPUs leaves any that it has to whoever wants them.
  if (!offered.gpus.empty()) {
    const resource::Gpus& found = node.hardware.gpus;
    confine_to_own_gpus(given, found.size() > offered.gpus.size() ? found : offered.gpus, node);
  }

  given.cgroup =
      node.cgroup.child(fmt::format("muster-job-{}-{}", number(given.start.id.job), given.token));
  if (!given.hardware.has_real_cpus) given.cgroup.cpuset.clear();
  if (given.denied_devices.empty()) given.cgroup.devices.clear();
  return given;
}

int oom_score_adjustment(const Assignment& assignment) {
  constexpr int kHighest = 1000;
  return assignment.own().resources.memory_mib == 0 ? kHighest : 0;
}

}  // namespace muster::agent
