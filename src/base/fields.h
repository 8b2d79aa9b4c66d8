#pragma once

#include <tuple>

/// Lists the members that travel between processes, in their order on the wire. Add new ones at
/// the end: a reader ignores those that it does not know, and leaves missing ones as they are.
#define MUSTER_FIELDS(...)                        \
  auto fields() { return std::tie(__VA_ARGS__); } \
  auto fields() const { return std::tie(__VA_ARGS__); }
