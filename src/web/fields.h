#pragma once

#include <optional>

#include "base/instant.h"
#include "base/text.h"
#include "web/http.h"

namespace muster::web {

/// A request's parameters: its query, and the members of the JSON object that is its body. Reading
/// one that is absent or malformed gives nothing, and `check` then tells of the first fault.
class Parameters {
 public:
  explicit Parameters(const Request& request);

  /// A list in the body reads as its items with commas between.
  std::string text(std::string_view name);
  bool flag(std::string_view name);
  std::optional<std::uint64_t> number(std::string_view name, std::uint64_t most = INT64_MAX);

  /// "2031-03-09T13:05:00Z", with or without a fraction, or with an offset such as "+01:00".
  std::optional<Instant> instant(std::string_view name);

  void reject(std::string_view name, std::string_view why);

  /// Also refuses a parameter that has not been read, since it is most likely mistyped.
  Result<void> check() const;

 private:
  Texts unread_;
  std::optional<Error> fault_;
};

}  // namespace muster::web
