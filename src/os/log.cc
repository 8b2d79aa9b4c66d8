#include "os/log.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"
#include "os/fd.h"
#include "os/self.h"

namespace muster::os {

void log(std::string_view text) {
  static_cast<void>(
      os::write_all(STDERR_FILENO, fmt::format("{} {}\n", format_utc(os::now()), printable(text))));
}

}  // namespace muster::os
