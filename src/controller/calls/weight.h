#pragma once

#include "model/spec.h"

/// A bound on the memory that one call may make the controller hold.
namespace muster::controller {

/// An array's elements share a spec, but each has its own dependencies and changes.
inline Result<void> check_weight(std::size_t bytes) {
  constexpr std::size_t kMostBytes = 128 * kMiB;
  if (bytes <= kMostBytes) return {};
  return fail(
      {.cause = "the requests of so many jobs would take more than " + format_bytes(kMostBytes),
       .remedy = "use a smaller array, or shorter lists of nodes and dependencies"});
}

inline std::size_t weight_of(const std::vector<model::Dependency>& unmet) {
  return unmet.size() * sizeof(model::Dependency);
}

}  // namespace muster::controller
