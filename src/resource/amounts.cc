#include "resource/amounts.h"

#include <algorithm>

#include "base/text.h"

namespace muster::resource {
namespace {

/// Applies `combine` to the two counts of each name.
template <class Combine>
NamedAmounts combined(const NamedAmounts& a, const NamedAmounts& b, Combine combine) {
  NamedAmounts result;
  for (auto left = a.begin(), right = b.begin(); left != a.end() || right != b.end();) {
    const bool in_a = right == b.end() || (left != a.end() && left->name <= right->name);
    const bool in_b = left == a.end() || (right != b.end() && right->name <= left->name);
    const std::string& name = in_a ? left->name : right->name;
    const std::uint64_t count = combine(in_a ? left++->count : 0, in_b ? right++->count : 0);
    if (count != 0) result.push_back({name, count});
  }
  return result;
}

template <class Combine>
Amounts& combine_into(Amounts& a, const Amounts& b, Combine combine) {
  a.cpus = combine(a.cpus, b.cpus);
  a.memory_mib = combine(a.memory_mib, b.memory_mib);
  a.gpus = combine(a.gpus, b.gpus);
  a.tmp_mib = combine(a.tmp_mib, b.tmp_mib);
  if (!a.named.empty() || !b.named.empty()) a.named = combined(a.named, b.named, combine);
  return a;
}

}  // namespace

std::uint64_t amount_of(const NamedAmounts& named, std::string_view name) {
  const auto found = std::ranges::find(named, name, &NamedAmount::name);
  return found == named.end() ? 0 : found->count;
}

void add_amount(NamedAmounts& named, std::string_view name, std::uint64_t count) {
  named = combined(named, {{std::string(name), count}}, std::plus());
}

std::string format_amounts(const NamedAmounts& named) {
  Strings items;
  for (const auto& [name, count] : named) items.push_back(name + ":" + std::to_string(count));
  return join(items, ",");
}

bool Amounts::covers_named(const Amounts& wanted) const {
  return std::ranges::all_of(wanted.named, [this](const NamedAmount& one) {
    return amount_of(named, one.name) >= one.count;
  });
}

Amounts& Amounts::operator+=(const Amounts& more) { return combine_into(*this, more, std::plus()); }

Amounts& Amounts::operator-=(const Amounts& fewer) {
  return combine_into(*this, fewer,
                      [](std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); });
}

Amounts operator*(Amounts amounts, std::uint64_t times) {
  return combine_into(amounts, {}, [times](std::uint64_t a, std::uint64_t) { return a * times; });
}

Amounts least_of(const Amounts& a, const Amounts& b) {
  Amounts least = a;
  combine_into(least, b, [](std::uint64_t x, std::uint64_t y) { return std::min(x, y); });
  return least;
}

Amounts most_of(const Amounts& a, const Amounts& b) {
  Amounts most = a;
  combine_into(most, b, [](std::uint64_t x, std::uint64_t y) { return std::max(x, y); });
  return most;
}

Amounts StatedAmounts::or_else(const Amounts& otherwise) const {
  NamedAmounts unstated = otherwise.named;
  std::erase_if(unstated, [this](const NamedAmount& one) {
    return std::ranges::count(named, one.name, &NamedAmount::name) != 0;
  });
  return {cpus.value_or(otherwise.cpus), memory_mib.value_or(otherwise.memory_mib),
          gpus.value_or(otherwise.gpus), combined(named, unstated, std::plus()),
          tmp_mib.value_or(otherwise.tmp_mib)};
}

std::optional<Excess> find_excess(const StatedAmounts& limits, const Amounts& held,
                                  const Amounts& more) {
  std::optional<Excess> first;
  const auto check = [&](std::string_view unit, std::optional<std::uint64_t> most,
                         std::uint64_t before, std::uint64_t added) {
    if (!first && most && added != 0 && before + added > most)
      first = {std::string(unit), *most, before};
  };
  check("CPU", limits.cpus, held.cpus, more.cpus);
  check("GPU", limits.gpus, held.gpus, more.gpus);
  check("MiB", limits.memory_mib, held.memory_mib, more.memory_mib);
  for (const auto& [name, most] : limits.named)
    check(name, most, amount_of(held.named, name), amount_of(more.named, name));
  return first;
}

}  // namespace muster::resource
