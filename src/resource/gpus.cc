#include "resource/gpus.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

namespace muster::resource {
namespace {

constexpr std::string_view kGpuPrefix = "gpu:";
constexpr const char* kCuda = "CUDA_VISIBLE_DEVICES";
constexpr const char* kRocr = "ROCR_VISIBLE_DEVICES";
constexpr std::array kVariables{kRocr, kCuda, "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
                                "GPU_DEVICE_ORDINAL"};

Strings ids_in(std::string_view list) {
  Strings ids;
  for (const std::string_view id : split(list, ',')) {
    if (trim(id).empty() || id == "-1" || id == "NoDevFiles") break;
    ids.emplace_back(trim(id));
  }
  return ids;
}

std::string counting_to(std::size_t count) {
  Strings ids;
  while (ids.size() < count) ids.push_back(std::to_string(ids.size()));
  return join(ids, ",");
}

/// Hands each rank `each` GPUs, and each GPU to `sharers` ranks: first the near ones, then any.
std::vector<GpuPositions> hand_out(std::span<const Gpu> gpus, std::span<const CpuSet> ranks,
                                   std::size_t each, std::size_t sharers) {
  std::vector<GpuPositions> given(ranks.size());
  std::vector<std::size_t> users(gpus.size());
  for (const bool must_be_near : {true, false}) {
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      for (std::uint32_t gpu = 0; gpu < gpus.size() && given[rank].size() < each; ++gpu) {
        const bool is_far = must_be_near && !ranks[rank].empty() && !gpus[gpu].is_near(ranks[rank]);
        if (is_far || users[gpu] == sharers || has(given[rank], gpu)) continue;
        ++users[gpu];
        add_to(given[rank], {gpu});
      }
    }
  }
  return given;
}

GpuPositions closest_to(const CpuSet& cpus, std::span<const Gpu> gpus) {
  GpuPositions all;
  GpuPositions near;
  for (std::uint32_t gpu = 0; gpu < gpus.size(); ++gpu) {
    all.push_back(gpu);
    if (gpus[gpu].is_near(cpus)) near.push_back(gpu);
  }
  return near.empty() ? all : near;
}

}  // namespace

std::string gpu_type_of(std::string_view product) {
  std::string name = lower_case(product);
  if (const auto mig = name.find("mig "); mig != std::string::npos) return name.substr(mig + 4);
  std::ranges::replace(name, '-', ' ');
  std::string family;
  for (const std::string_view word : words(name)) {
    if (word.find_first_of("0123456789") != std::string_view::npos)
      return (word.front() <= '9' ? family : "") + std::string(word);
    family = word == "rtx" || word == "gtx" || word == "rx" ? word : "";
  }
  return "";
}

Amounts gpu_amounts(std::string_view type, std::uint64_t count) {
  Amounts amounts{.gpus = count};
  if (!type.empty() && count != 0) amounts.named = {{fmt::format("{}{}", kGpuPrefix, type), count}};
  return amounts;
}

Amounts amounts_of(std::span<const Gpu> gpus) {
  Amounts all;
  for (const Gpu& gpu : gpus) all += gpu_amounts(gpu.type, 1);
  return all;
}

std::string_view gpu_type_in(std::string_view resource) {
  return resource.starts_with(kGpuPrefix) ? resource.substr(kGpuPrefix.size()) : "";
}

std::uint64_t untyped_gpus_in(const Amounts& amounts) {
  std::uint64_t count = amounts.gpus;
  for (const NamedAmount& one : amounts.named) {
    if (!gpu_type_in(one.name).empty()) count -= std::min(count, one.count);
  }
  return count;
}

void settle_gpu_types(Amounts& wanted, const Amounts& free) {
  std::uint64_t open = untyped_gpus_in(wanted);
  open -= std::min(open, untyped_gpus_in(free));
  for (const NamedAmount& one : free.named) {
    if (open == 0 || gpu_type_in(one.name).empty()) continue;
    const std::uint64_t left = one.count - std::min(one.count, amount_of(wanted.named, one.name));
    wanted += {.named = {{one.name, std::min(open, left)}}};
    open -= std::min(open, left);
  }
}

void drop_gpus_of_no_type(Amounts& free, const Amounts& total) {
  free.gpus -= untyped_gpus_in(free) - std::min(untyped_gpus_in(free), untyped_gpus_in(total));
}

Vendor vendor_of(std::span<const Gpu> gpus) {
  return gpus.empty() ? Vendor::kNvidia : gpus.front().vendor;
}

Gpus as_declared(Gpus found, const Strings& types) {
  const Vendor vendor = vendor_of(found);
  for (auto card = static_cast<std::uint32_t>(found.size()); card < types.size(); ++card) {
    found.push_back({.id = std::to_string(card), .vendor = vendor, .card = card});
    if (vendor == Vendor::kNvidia) found.back().device_files = {fmt::format("/dev/nvidia{}", card)};
  }
  found.resize(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (!types[i].empty()) found[i].type = types[i];
  }
  return found;
}

std::optional<Gpus> visible_gpus(const Environment& environment) {
  for (const char* name : kVariables) {
    if (!environment.contains(name)) continue;
    Gpus gpus;
    for (std::string& id : ids_in(value_of(environment, name))) gpus.push_back({std::move(id)});
    return gpus;
  }
  return std::nullopt;
}

void show_gpus(Environment& environment, std::span<const Gpu> gpus, Vendor vendor) {
  for (const char* name : kVariables) environment.erase(name);
  Strings ids;
  for (const Gpu& gpu : gpus) ids.push_back(gpu.id);
  if (vendor == Vendor::kAmd) {
    environment[kRocr] = join(ids, ",");
    environment[kCuda] = counting_to(ids.size());
    return;
  }
  environment[kCuda] = join(ids, ",");
  environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";  // NVML's order, which is not CUDA's own.
}

void narrow_gpus(Environment& environment, const GpuPositions& kept, Vendor vendor) {
  // ROCm applies its own variable first, and the others count within what that leaves.
  const bool are_others_relative = vendor == Vendor::kAmd && environment.contains(kRocr);
  for (const std::string_view name : kVariables) {
    const auto variable = environment.find(name);
    if (variable == environment.end()) continue;
    const Strings ids = ids_in(variable->second);
    Strings left;
    for (const std::uint32_t position : kept) {
      if (position < ids.size()) left.push_back(ids[position]);
    }
    variable->second =
        are_others_relative && name != kRocr ? counting_to(kept.size()) : join(left, ",");
  }
}

Result<std::vector<GpuPositions>> bind_gpus(const GpuBinding& binding, std::span<const Gpu> gpus,
                                            std::span<const CpuSet> ranks) {
  const auto too_few = [&](std::size_t needed) {
    return fail({.cause = fmt::format("the ranks need {}, and can see {}", count_of(needed, "GPU"),
                                      gpus.size()),
                 .remedy = "ask for more GPUs, or start fewer ranks on each host"});
  };
  if (binding.listed.empty() && binding.gpus_per_rank != 0) {
    const std::size_t needed = binding.gpus_per_rank * ranks.size();
    if (needed > gpus.size()) return too_few(needed);
    return hand_out(gpus, ranks, binding.gpus_per_rank, 1);
  }
  if (binding.listed.empty() && binding.ranks_per_gpu != 0) {
    if (gpus.empty()) return too_few(1);
    const std::size_t evenly = divide_up(ranks.size(), gpus.size());
    return hand_out(gpus, ranks, 1, std::max<std::size_t>(binding.ranks_per_gpu, evenly));
  }
  std::vector<GpuPositions> given;
  for (const CpuSet& cpus : ranks) {
    const GpuPositions& own = given.emplace_back(
        binding.listed.empty() ? closest_to(binding.is_closest ? cpus : CpuSet{}, gpus)
                               : binding.listed[given.size() % binding.listed.size()]);
    if (!own.empty() && own.back() >= gpus.size()) {
      return fail({.cause = fmt::format("the binding names GPU {}, and the ranks can see {}",
                                        own.back(), count_of(gpus.size(), "GPU")),
                   .remedy = "count from 0, among those that the step has on each node"});
    }
  }
  return given;
}

}  // namespace muster::resource
