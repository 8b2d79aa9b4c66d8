#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace muster::cli {

enum class Unpacked : std::uint8_t {
  kWhole,
  kStopped,     ///< By `on_block`.
  kUnreadable,  ///< errno says why.
  kCutShort,
  kDamaged,
};

/// Hands a file, or stdin for "-", to `on_block` until that gives false. Unpacks it if it is gzip.
Unpacked read_unpacked(const std::string& path,
                       const std::function<bool(std::string_view)>& on_block);

}  // namespace muster::cli
