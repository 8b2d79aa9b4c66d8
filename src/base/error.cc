#include "base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "base/text.h"

namespace muster {

std::string Error::text() const {
  return printable(fmt::format("{}{}{}{}{}", place, place.empty() ? "" : ": ", cause,
                               remedy.empty() ? "" : "; ", remedy));
}

Error system_error(std::string_view action) {
  const int code = errno;
  return {.cause = fmt::format("{}: {}", action, std::strerror(code))};
}

}  // namespace muster
