#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

#include "base/labels.h"

namespace muster {

/// What went wrong, where, and what to do about it. Only `cause` is required.
struct Error {
  /// For the callers that must tell some failures from the rest, such as by an exit code.
  enum class Kind : std::uint8_t {
    kOther,
    kNotAllowed,
    kNotFound,
    kContradiction,
    kUnsupported,
    kOverLimit
  };

  std::string cause;
  std::string place;
  std::string remedy;
  Kind kind = Kind::kOther;

  /// "place: cause; remedy", on one line, safe to print on a terminal.
  std::string text() const;
};

MUSTER_LABELS(Error::Kind, {kOther, "other"}, {kNotAllowed, "not-allowed"},
              {kNotFound, "not-found"}, {kContradiction, "contradiction"},
              {kUnsupported, "unsupported"}, {kOverLimit, "over-limit"})

template <class T>
using Result = tl::expected<T, Error>;

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>(std::move(error));
}

[[nodiscard]] inline tl::unexpected<Error> not_allowed(std::string cause, std::string remedy = {}) {
  return fail({std::move(cause), {}, std::move(remedy), Error::Kind::kNotAllowed});
}

[[nodiscard]] inline tl::unexpected<Error> not_found(std::string cause, std::string remedy = {}) {
  return fail({std::move(cause), {}, std::move(remedy), Error::Kind::kNotFound});
}

/// The failure of a system call: "`action`: No such file or directory". Reads errno.
Error system_error(std::string_view action);

}  // namespace muster
