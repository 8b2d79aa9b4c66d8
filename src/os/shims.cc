#include "os/shims.h"

#include <fmt/core.h>

#include "base/text.h"
#include "os/files.h"

namespace muster::os {

Environment without_shims(Environment environment) {
  Strings kept;
  for (const std::string_view folder : split(search_path_of(environment), ':')) {
    if (base_name(read_link(fmt::format("{}/srun", folder))) != "muster") kept.emplace_back(folder);
  }
  environment["PATH"] = join(kept, ":");
  return environment;
}

}  // namespace muster::os
