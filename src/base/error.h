#pragma once

#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace muster {

/// What went wrong, where, and what to do about it. Only `cause` is required.
struct Error {
  std::string cause;
  std::string place;
  std::string remedy;

  /// "place: cause; remedy", on one line, safe to print on a terminal.
  std::string text() const;
};

template <class T>
using Result = tl::expected<T, Error>;

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>(std::move(error));
}

/// The failure of a system call: "`action`: No such file or directory". Reads errno.
Error system_error(std::string_view action);

}  // namespace muster
