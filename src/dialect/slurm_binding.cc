#include "dialect/slurm_binding.h"

#include <fmt/core.h>

#include "dialect/request.h"
#include "resource/binding_text.h"

namespace muster::dialect::slurm {
namespace {

using resource::Level;

/// A binding option's words, and the list that follows a word such as "map_cpu:".
struct BindingWords {
  Strings words;
  std::vector<resource::Numbers> entries;

  bool has(std::string_view word) const { return std::ranges::count(words, word) != 0; }
};

Result<BindingWords> split_binding(std::string_view text) {
  BindingWords found;
  std::string list;
  const std::string typed = lower_case(text);
  for (const std::string_view item : split(typed, ',')) {
    const bool is_word = item.find_first_not_of("0123456789abcdefx*") != std::string_view::npos;
    if (!list.empty() && !is_word) {
      list += fmt::format(",{}", item);
    } else if (item.starts_with("map_") || item.starts_with("mask_")) {
      const std::size_t sign = std::min(item.find_first_of(":="), item.size() - 1);
      found.words.emplace_back(item.substr(0, sign));
      list = item.substr(sign + 1);
      if (list.empty()) return not_valid("binding", text, "map_cpu:0,4 or mask_cpu:0x3,0xC");
    } else if (item != "q" && item != "quiet") {
      found.words.emplace_back(item == "v" ? "verbose" : item == "no" ? "none" : item);
    }
  }
  if (list.empty()) return found;
  return resource::parse_entries(
             list, ',', contains(typed, "mask_") ? resource::parse_mask : resource::parse_numbers)
      .map([&](auto entries) {
        return BindingWords{found.words, std::move(entries)};
      });
}

}  // namespace

Result<Distribution> parse_distribution(std::string_view text) {
  using Over = Distribution::Over;
  const auto malformed = [&] {
    return not_valid("distribution", text, "block, cyclic:block, plane=4 or arbitrary");
  };
  const std::string typed = lower_case(text);
  Distribution found;
  for (const std::string_view item : split(typed, ',')) {
    found.packs = found.packs || item == "pack";
    if (item == "pack" || item == "nopack") continue;
    const auto levels = split(item, ':');
    const auto [name, size] = cut(levels[0], '=');
    if (name == "plane") {
      const auto count = parse_amount(size);
      if (!count && !size.empty()) return malformed();
      found.plane_size = count.value_or(0);
    } else if (name != "block" && name != "*" && name != "cyclic" && name != "arbitrary" &&
               name != "hostfile") {
      return malformed();
    }
    found.nodes = name == "plane"                             ? Over::kPlane
                  : name == "cyclic"                          ? Over::kCyclic
                  : name == "arbitrary" || name == "hostfile" ? Over::kArbitrary
                                                              : Over::kBlock;
    for (const std::string_view level : std::span(levels).subspan(1)) {
      if (levels.size() > 3 ||
          (level != "block" && level != "*" && level != "cyclic" && level != "fcyclic"))
        return malformed();
    }
    found.is_cyclic_over_sockets = levels.size() > 1 && levels[1].ends_with("cyclic");
  }
  return found;
}

Result<void> read_cpu_binding(std::string_view text, resource::Binding& binding) {
  const auto found = split_binding(text);
  if (!found) return fail(found.error());
  for (std::string_view word : found->words) {
    if (word == "verbose") {
      binding.show = true;
      continue;
    }
    binding.listed.clear();
    if (word == "map_cpu" || word == "mask_cpu" || word == "map_ldom" || word == "mask_ldom") {
      for (const resource::Numbers& numbers : found->entries)
        binding.listed.push_back({word.ends_with("cpu") ? Level::kNone : Level::kNuma, numbers});
      continue;
    }
    if (word.ends_with('s')) word.remove_suffix(1);
    if (word == "rank_ldom") binding.across = Level::kNuma;
    binding.to = word.ends_with("ldom") ? Level::kNuma
                 : word == "rank"       ? Level::kThread
                 : word == "board"      ? Level::kNone
                                        : resource::parse_level(word);
    if (!binding.to)
      return not_valid("CPU binding", text,
                       "none, threads, cores, sockets, ldoms, map_cpu:0,4 or mask_cpu:0x3,0xC");
  }
  return {};
}

Result<resource::MemoryBinding> parse_memory_binding(std::string_view text) {
  const auto found = split_binding(text);
  if (!found) return fail(found.error());
  for (const std::string& word : found->words) {
    if (std::ranges::count(words("verbose none local rank p prefer sort nosort map_mem mask_mem"),
                           word) == 0)
      return not_valid("memory binding", text, "local, none, map_mem:0,1 or mask_mem:0x1,0x2");
  }
  return resource::MemoryBinding{found->has("local") || found->has("rank"),
                                 found->has("p") || found->has("prefer"), found->entries};
}

Result<resource::GpuBinding> parse_gpu_binding(std::string_view text) {
  const auto found = split_binding(text);
  if (!found) return fail(found.error());
  resource::GpuBinding binding{.is_closest = found->has("closest"), .listed = found->entries};
  for (const std::string& word : found->words) {
    const auto [name, count_text] = cut(word, ':');
    const auto count = parse_amount(count_text);
    if (count && (name == "single" || name == "per_task")) {
      (name == "single" ? binding.ranks_per_gpu : binding.gpus_per_rank) = *count;
    } else if (std::ranges::count(words("verbose none closest map_gpu mask_gpu"), word) == 0) {
      return not_valid("GPU binding", text,
                       "closest, single:1, per_task:2, map_gpu:1,0, mask_gpu:0x3,0xC or none");
    }
  }
  return binding;
}

}  // namespace muster::dialect::slurm
