#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace muster::verdict::log {

inline constexpr std::size_t kMinLiteralBytes = 6;

/// Makes letters lower case. It changes some other bytes too, which can only add candidates.
void fold_case(std::string_view text, std::string& folded);

/// Finds hundreds of literals at once, at about the speed of memory. It hashes four bytes at every
/// third position: any six bytes of a literal hold one such sample, wherever the literal starts.
class LiteralIndex {
 public:
  struct Hit {
    std::uint32_t position;  ///< Of some byte within the literal.
    std::uint32_t literal;
  };

  /// The literals have been through fold_case, and none is shorter than kMinLiteralBytes.
  explicit LiteralIndex(Strings literals);

  /// Replaces `hits` by every occurrence in `folded`, in order of position.
  void find(std::string_view folded, std::vector<Hit>& hits) const;

 private:
  struct Entry {
    std::uint32_t sample;
    std::uint32_t literal;
    std::uint32_t offset;  ///< Of the sample within the literal.
    std::uint32_t next;
  };

  Strings literals_;
  std::vector<std::uint8_t> occupied_;  ///< Says the same as heads_, but fits in the cache.
  std::vector<std::uint32_t> heads_;
  std::vector<Entry> entries_{1};  ///< Entry 0 ends a chain.
};

}  // namespace muster::verdict::log
