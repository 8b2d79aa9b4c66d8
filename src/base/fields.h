#pragma once

#include <string_view>

/// Lists the members that travel between processes or are stored, each with its tag:
///
///     MUSTER_FIELDS({1, name}, {2, queue})
///
/// Tags rise, and one that has been released is never given another meaning. A member that is zero
/// or empty is left out, so in a new member that value must mean what was done before it existed.
#define MUSTER_FIELDS(...)                  \
  template <class Visitor>                  \
  bool with_fields(Visitor visitor) {       \
    return visitor({__VA_ARGS__});          \
  }                                         \
  template <class Visitor>                  \
  bool with_fields(Visitor visitor) const { \
    return visitor({__VA_ARGS__});          \
  }
