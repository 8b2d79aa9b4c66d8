#pragma once

#include <span>
#include <string>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "resource/amounts.h"
#include "resource/topology.h"

namespace muster::resource {

enum class Vendor : std::uint8_t { kNvidia, kAmd };

/// A GPU, or a MIG instance of one.
struct Gpu {
  std::string id;    ///< As the vendor's variable takes it: "2", or "MIG-" and a UUID.
  std::string type;  ///< Such as "a100" or "1g.10gb". Empty if it is not known.
  Vendor vendor = Vendor::kNvidia;
  CpuSet near;  ///< The CPUs on its side of the host. Empty if they are not known.

  std::uint32_t card = 0;  ///< The driver's number for the card that it is, or is a part of.
  Strings device_files;    ///< Those that give access to it, its card's first.
  std::string node_id;     ///< Set where `id` counts only the GPUs that a job can open.

  /// Its id as it is outside any job.
  const std::string& id_on_node() const { return node_id.empty() ? id : node_id; }
  bool is_near(const CpuSet& cpus) const { return near.empty() || overlap(cpus, near); }
  friend bool operator==(const Gpu&, const Gpu&) = default;
  MUSTER_FIELDS({1, id}, {2, type}, {3, vendor}, {4, near}, {5, card}, {6, device_files},
                {7, node_id})
};

using Gpus = std::vector<Gpu>;
using GpuPositions = std::vector<std::uint32_t>;  ///< In a list of GPUs, rising.

/// The short type in a product's name: "a100" for "NVIDIA A100-SXM4-80GB".
std::string gpu_type_of(std::string_view product);

/// So many GPUs of a type, which count also as GPUs of any type. `type` may be empty.
Amounts gpu_amounts(std::string_view type, std::uint64_t count);
Amounts amounts_of(std::span<const Gpu> gpus);

/// "a100" for the named resource "gpu:a100". Empty for any other kind.
std::string_view gpu_type_in(std::string_view resource);

std::uint64_t untyped_gpus_in(const Amounts& amounts);

/// Gives a type to each GPU of `wanted` that has none, from those in `free`. Otherwise a later job
/// could be promised a type that this one has been given.
void settle_gpu_types(Amounts& wanted, const Amounts& free);

/// After the least of each type has been taken, the count of all can exceed what the types add up
/// to.
void drop_gpus_of_no_type(Amounts& free, const Amounts& total);

/// A node's GPUs: those that were found, made to agree with the types that the site declares.
Gpus as_declared(Gpus found, const Strings& types);

/// The GPUs that the variables leave visible. Nothing if none of them is set.
std::optional<Gpus> visible_gpus(const Environment& environment);

/// Sets the variables so that exactly these GPUs are visible.
void show_gpus(Environment& environment, std::span<const Gpu> gpus, Vendor vendor);

/// Narrows each variable that is set, so that only some of the visible GPUs stay so.
void narrow_gpus(Environment& environment, const GpuPositions& kept, Vendor vendor);

/// NVIDIA if there are none.
Vendor vendor_of(std::span<const Gpu> gpus);

/// Which of a host's GPUs each of its ranks sees.
struct GpuBinding {
  std::uint32_t gpus_per_rank = 0;   ///< So many of its own.
  std::uint32_t ranks_per_gpu = 0;   ///< One, which so many ranks share.
  bool is_closest = false;           ///< All that are near its CPUs.
  std::vector<GpuPositions> listed;  ///< For each of a host's ranks in turn.

  bool is_set() const {
    return gpus_per_rank != 0 || ranks_per_gpu != 0 || is_closest || !listed.empty();
  }
  friend bool operator==(const GpuBinding&, const GpuBinding&) = default;
  MUSTER_FIELDS({1, gpus_per_rank}, {2, ranks_per_gpu}, {3, is_closest}, {4, listed})
};

/// The GPUs of each rank, given the CPUs of each, which are empty if it is not bound. A rank gets
/// GPUs near its CPUs where there is a choice. Fails if there are too few.
Result<std::vector<GpuPositions>> bind_gpus(const GpuBinding& binding, std::span<const Gpu> gpus,
                                            std::span<const CpuSet> ranks);

}  // namespace muster::resource
