#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace muster::verdict::log {

inline constexpr std::size_t kMinLiteralBytes = 6;

/// Finds hundreds of literals at once, at about the speed of memory. It hashes four bytes at every
/// third position: any six bytes of a literal hold one such sample, wherever the literal starts.
class LiteralIndex {
 public:
  /// None of the literals may be shorter than kMinLiteralBytes.
  explicit LiteralIndex(Strings literals);

  /// The position of a byte within the first literal to be found, or npos.
  std::size_t find_first(std::string_view text) const;

  /// Replaces `found` by the numbers of the literals in `text`, in order and without repeats.
  void find_all(std::string_view text, std::vector<std::uint32_t>& found) const;

 private:
  struct Entry {
    std::uint32_t sample;
    std::uint32_t literal;
    std::uint32_t offset;  ///< Of the sample within the literal.
    std::uint32_t next;
    char first;  ///< Of the literal.
  };

  /// Offers each occurrence to `is_last`, and returns the position of the one that it accepts.
  template <class IsLast>
  std::size_t search(std::string_view text, const IsLast& is_last) const;

  Strings literals_;
  std::vector<std::uint8_t> occupied_;  ///< Says the same as heads_, but fits in the cache.
  std::vector<std::uint32_t> heads_;
  std::vector<Entry> entries_{1};  ///< Entry 0 ends a chain.
};

}  // namespace muster::verdict::log
