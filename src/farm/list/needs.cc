#include "farm/list/needs.h"

#include <fmt/core.h>

#include "model/hosts.h"
#include "model/spec.h"

namespace muster::farm {
namespace {

Result<std::uint64_t> parse_memory(std::string_view text) {
  if (const auto bytes = parse_bytes(text)) return *bytes;
  return fail({.cause = fmt::format("'{}' is not an amount of memory", text),
               .remedy = "write it with a unit, like 500M or 1.5G"});
}

}  // namespace

Result<void> set_need(wire::Needs& needs, std::string_view name, std::string_view value) {
  const auto store = [](auto& target, const auto& parsed) {
    return parsed.map([&](auto result) { target = result; });
  };
  constexpr std::uint32_t kMost = model::kMaxSlotsPerHost;
  if (name == "cpus") return store(needs.cpus, parse_count(value, 1, kMost));
  if (name == "ranks") return store(needs.ranks, parse_count(value, 1, kMost));
  if (name == "gpus") return store(needs.gpus, parse_count(value, 0, model::kMaxGpus));
  if (name == "memory") return store(needs.memory_bytes, parse_memory(trim(value)));
  if (name == "time-limit") return store(needs.time_limit, parse_duration(value));
  return fail({.cause = fmt::format("a task cannot ask for '{}'", name),
               .remedy = "choose from --cpus, --ranks, --memory, --gpus and --time-limit"});
}

Result<wire::Needs> parse_needs(std::string_view options, wire::Needs usual) {
  const std::string plain = as_plain_text(cut(options, '#').first);
  const auto found = words(plain);
  for (std::size_t i = 0; i < found.size(); ++i) {
    auto [name, value] = cut(found[i], '=');
    if (!contains(found[i], "=") && i + 1 < found.size()) value = found[++i];
    while (name.starts_with('-')) name.remove_prefix(1);
    name = name == "c" ? "cpus" : name == "n" ? "ranks" : name;
    if (const auto set = set_need(usual, name, value); !set) return fail(set.error());
  }
  return usual;
}

std::string describe_resources(std::uint32_t slots, std::uint64_t memory_bytes,
                               std::uint32_t gpus) {
  Strings parts{count_of(slots, "slot")};
  if (memory_bytes != 0) parts.push_back(format_bytes(memory_bytes));
  if (gpus != 0) parts.push_back(count_of(gpus, "GPU"));
  if (parts.size() == 3) return fmt::format("{}, {} and {}", parts[0], parts[1], parts[2]);
  return join(parts, " and ");
}

}  // namespace muster::farm
