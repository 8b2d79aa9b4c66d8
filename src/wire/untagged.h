#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/instant.h"
#include "base/text.h"
#include "wire/codec.h"

namespace muster::wire {

/// A value from a file of release 0.1, which stored a struct as an array of its members. It is read
/// only to migrate such files. A member that is missing, or of another type, reads as nil.
class Untagged {
 public:
  /// Takes the next value, or nothing if it is damaged.
  static std::optional<Untagged> take(Reader& reader, int depth = 0);

  const Untagged& operator[](std::size_t index) const;
  const std::vector<Untagged>& items() const { return items_; }

  bool is_nil() const { return is_nil_; }
  std::string text() const { return std::string(bytes_); }
  Strings texts() const;

  /// An integer, a bool, an enum, a Duration or a double.
  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, Instant>) {
      return {(*this)[0].as<Duration>()};
    } else if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<double>(integer_);
    } else {
      return static_cast<T>(integer_);
    }
  }

  template <class T>
  std::optional<T> maybe() const {
    return is_nil_ ? std::nullopt : std::optional(as<T>());
  }

  template <class T>
  std::vector<T> each() const {
    std::vector<T> all;
    all.reserve(items_.size());
    for (const Untagged& item : items_) all.push_back(item.as<T>());
    return all;
  }

  /// The enumerator that stood at this position. `in_order` lists them as that release had them.
  template <class Enum>
  Enum among(std::initializer_list<Enum> in_order) const {
    return in_order.begin()[as<std::size_t>() < in_order.size() ? as<std::size_t>() : 0];
  }

 private:
  bool is_nil_ = true;
  std::int64_t integer_ = 0;
  std::string_view bytes_;  ///< In the reader's input.
  std::vector<Untagged> items_;
};

}  // namespace muster::wire
