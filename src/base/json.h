#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/instant.h"

namespace muster {

/// A JSON value to be written. It keeps the JSON library, which is slow to compile, in one file.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;  ///< Keys keep their order.
  using Value =
      std::variant<std::nullptr_t, bool, std::int64_t, double, std::string, Array, Object>;

  Json() = default;
  Json(bool value) : value_(value) {}
  Json(std::integral auto value) : value_(static_cast<std::int64_t>(value)) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string_view value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array value) : value_(std::move(value)) {}
  Json(Object value) : value_(std::move(value)) {}

  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  template <class T>
  Json(const std::vector<T>& values) : Json(Array(values.begin(), values.end())) {}

  const Value& value() const { return value_; }

  /// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
  std::string text() const;

 private:
  Value value_;
};

/// Null if it is empty.
inline Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

/// In UTC, or null if there is none or it is kNever.
inline Json time_or_null(std::optional<Instant> at) {
  return at && *at < kNever ? Json(format_utc(*at)) : Json();
}

}  // namespace muster
