#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace muster::resource {

/// An amount of a resource that a site has named, such as "gpu:a100" or a licence.
struct NamedAmount {
  std::string name;
  std::uint64_t count = 0;
  friend auto operator<=>(const NamedAmount&, const NamedAmount&) = default;
  MUSTER_FIELDS({1, name}, {2, count})
};

/// In order of name, with each name once.
using NamedAmounts = std::vector<NamedAmount>;

/// 0 if the name is not there.
std::uint64_t amount_of(const NamedAmounts& named, std::string_view name);

/// Adds `count` to what the name has.
void add_amount(NamedAmounts& named, std::string_view name, std::uint64_t count);

/// "fpga:2,gpu:a100:4".
std::string format_amounts(const NamedAmounts& named);

/// An amount of each resource: what a node has, a job holds or a task needs. Those that most
/// nodes have are members, since the scheduler's inner loop reads them. `gpus` counts all types.
struct Amounts {
  std::uint64_t cpus = 0;
  std::uint64_t memory_mib = 0;
  std::uint64_t gpus = 0;
  NamedAmounts named;         ///< None of them is 0.
  std::uint64_t tmp_mib = 0;  ///< Space on the local disk.

  /// Whether there is at least `wanted` of everything.
  bool covers(const Amounts& wanted) const {
    return cpus >= wanted.cpus && memory_mib >= wanted.memory_mib && gpus >= wanted.gpus &&
           tmp_mib >= wanted.tmp_mib && (wanted.named.empty() || covers_named(wanted));
  }

  Amounts& operator+=(const Amounts& more);
  Amounts& operator-=(const Amounts& fewer);  ///< Stops at zero, since a busy node can shrink.
  friend Amounts operator*(Amounts amounts, std::uint64_t times);
  friend auto operator<=>(const Amounts&, const Amounts&) = default;
  MUSTER_FIELDS({1, cpus}, {2, memory_mib}, {3, gpus}, {4, named}, {5, tmp_mib})

  bool covers_named(const Amounts& wanted) const;
};

/// Of each resource, the smaller amount.
Amounts least_of(const Amounts& a, const Amounts& b);

/// Of each resource, the larger amount.
Amounts most_of(const Amounts& a, const Amounts& b);

/// The amounts that a request, a limit or a node's declaration states. There, 0 differs from
/// saying nothing.
struct StatedAmounts {
  std::optional<std::uint64_t> cpus;
  std::optional<std::uint64_t> memory_mib;
  std::optional<std::uint64_t> gpus;
  NamedAmounts named;
  std::optional<std::uint64_t> tmp_mib;

  /// Gives the stated amounts, and takes the rest from `otherwise`.
  Amounts or_else(const Amounts& otherwise) const;

  friend bool operator==(const StatedAmounts&, const StatedAmounts&) = default;
  MUSTER_FIELDS({1, cpus}, {2, memory_mib}, {3, gpus}, {4, named}, {5, tmp_mib})
};

/// A limit that would be exceeded.
struct Excess {
  std::string unit;  ///< "CPU", "GPU", "MiB" or the resource's name.
  std::uint64_t most = 0;
  std::uint64_t held = 0;
};

/// The first of `limits` that `more` would exceed on top of `held`. A resource of which `more` has
/// none is never in the way.
std::optional<Excess> find_excess(const StatedAmounts& limits, const Amounts& held,
                                  const Amounts& more);

}  // namespace muster::resource
