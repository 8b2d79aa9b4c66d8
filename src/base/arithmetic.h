#pragma once

#include <concepts>
#include <cstdint>

namespace muster {

template <std::unsigned_integral Count>
constexpr Count divide_up(Count count, std::uint64_t by) {
  return static_cast<Count>(count / by + (count % by != 0 ? 1 : 0));
}

/// The largest count up to `most` that `fits`, found by bisection. `least` is taken to fit.
template <class Fits>
std::uint32_t largest_that(std::uint32_t least, std::uint32_t most, Fits fits) {
  while (least < most) {
    const std::uint32_t middle = least + divide_up(most - least, 2);
    if (fits(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

}  // namespace muster
