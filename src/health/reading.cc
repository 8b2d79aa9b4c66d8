#include "health/reading.h"

#include <array>

#include "base/ids.h"

namespace muster::health {

std::string_view label(Status status) {
  constexpr std::array kLabels{"ok", "pending", "unknown", "warning", "failing"};
  return number(status) < kLabels.size() ? kLabels[number(status)] : "unknown";
}

}  // namespace muster::health
