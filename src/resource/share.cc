#include "resource/share.h"

#include <algorithm>

namespace muster::resource {
namespace {

/// The free GPUs of the wanted types. With `near`, only those that are near these CPUs.
GpuPositions pick_gpus(const Gpus& gpus, const GpuPositions& taken, const Amounts& wanted,
                       const CpuSet* near) {
  GpuPositions picked;
  const auto add = [&](std::string_view type, std::uint64_t count) {
    for (std::uint32_t i = 0; i < gpus.size() && count != 0; ++i) {
      if (has(taken, i) || has(picked, i) || (!type.empty() && gpus[i].type != type) ||
          (near != nullptr && !gpus[i].is_near(*near))) {
        continue;
      }
      add_to(picked, {i});
      --count;
    }
    return count == 0;
  };
  for (const NamedAmount& one : wanted.named) {
    const std::string_view type = gpu_type_in(one.name);
    if (!type.empty() && !add(type, one.count) && near != nullptr) return {};
  }
  add("", wanted.gpus - std::min<std::uint64_t>(wanted.gpus, picked.size()));
  return picked;
}

struct FreeCore {
  CpuSet cpus;
  bool is_whole = false;
};

std::vector<FreeCore> free_cores(const Topology& topology, const CpuSet& taken) {
  std::vector<FreeCore> cores;
  for (const Core& core : topology.cores) {
    CpuSet free = core.cpus;
    remove_from(free, taken);
    if (!free.empty()) cores.push_back({free, free.size() == core.cpus.size()});
  }
  return cores;
}

/// Takes a core for each of `sides` in turn, so that each has its share. An odd thread comes from a
/// core that is already in use, which keeps the others whole.
CpuSet pick_cpus(std::vector<FreeCore> cores, std::uint64_t count,
                 const std::vector<CpuSet>& sides) {
  CpuSet picked;
  for (std::size_t turn = 0; picked.size() < count && !cores.empty(); ++turn) {
    const std::size_t left = count - picked.size();
    const auto best = std::ranges::min_element(cores, {}, [&](const FreeCore& core) {
      const bool is_far = !sides.empty() && !overlap(core.cpus, sides[turn % sides.size()]);
      const bool suits = core.is_whole ? core.cpus.size() <= left : core.cpus.size() >= left;
      return std::tuple(!suits, is_far, !core.is_whole);
    });
    best->cpus.resize(std::min(left, best->cpus.size()));
    add_to(picked, best->cpus);
    cores.erase(best);
  }
  return picked;
}

/// How many CPUs could be had without sharing more than one core with another job.
std::size_t room_in(const std::vector<FreeCore>& cores, std::uint64_t wanted) {
  std::size_t whole = 0;
  std::size_t threads = 1;
  std::size_t odd = 0;
  for (const FreeCore& core : cores) {
    if (core.is_whole) whole += core.cpus.size();
    (core.is_whole ? threads : odd) = std::max(core.is_whole ? threads : odd, core.cpus.size());
  }
  return whole + (whole == 0 ? odd : std::min<std::size_t>(odd, wanted % threads));
}

/// The fullest NUMA node, or else socket, that has room for it all.
std::optional<CpuSet> tightest_part(const Hardware& hardware, const Share& taken,
                                    const Amounts& wanted) {
  for (const Level level : {Level::kNuma, Level::kSocket}) {
    std::optional<CpuSet> best;
    std::size_t least_room = SIZE_MAX;
    for (const CpuSet& part : hardware.topology.parts(level)) {
      const std::size_t room =
          room_in(free_cores(hardware.topology.within(part), taken.cpus), wanted.cpus);
      if (room < wanted.cpus || room >= least_room ||
          pick_gpus(hardware.gpus, taken.gpus, wanted, &part).size() < wanted.gpus) {
        continue;
      }
      best = part;
      least_room = room;
    }
    if (best) return best;
  }
  return std::nullopt;
}

}  // namespace

Share& Share::operator+=(const Share& more) {
  add_to(cpus, more.cpus);
  add_to(gpus, more.gpus);
  return *this;
}

Share& Share::operator-=(const Share& fewer) {
  remove_from(cpus, fewer.cpus);
  remove_from(gpus, fewer.gpus);
  return *this;
}

Hardware Hardware::within(const Share& share) const {
  Hardware part{topology.within(share.cpus), has_real_cpus};
  for (const std::uint32_t position : share.gpus) part.gpus.push_back(gpus.at(position));
  return part;
}

Share pick(const Hardware& hardware, const Share& taken, const Amounts& wanted,
           std::uint32_t sockets) {
  Share share{hardware.topology.cpus()};
  remove_from(share.cpus, taken.cpus);
  const bool takes_all = wanted.cpus >= share.cpus.size();
  const auto part =
      takes_all || sockets > 1 ? std::nullopt : tightest_part(hardware, taken, wanted);
  share.gpus = pick_gpus(hardware.gpus, taken.gpus, wanted, part ? &*part : nullptr);
  if (takes_all) return share;

  std::vector<CpuSet> sides;
  if (sockets > 1) {
    sides = hardware.topology.within(share.cpus).parts(Level::kSocket);
    std::ranges::stable_sort(sides, std::greater(), &CpuSet::size);
    sides.resize(std::min<std::size_t>(sides.size(), sockets));
  }
  for (const std::uint32_t gpu : share.gpus) {
    if (sockets <= 1 && !hardware.gpus[gpu].near.empty()) sides.push_back(hardware.gpus[gpu].near);
  }
  share.cpus =
      pick_cpus(free_cores(part ? hardware.topology.within(*part) : hardware.topology, taken.cpus),
                wanted.cpus, sides);
  return share;
}

}  // namespace muster::resource
