#include "cli/why/site_rules.h"

#include <algorithm>

#include "config/location.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::cli {

using verdict::log::Rules;

std::string site_rules_path() {
  const std::string config = config::config_path(os::own_environment());
  return config.substr(0, config.rfind('/') + 1) + "rules.toml";
}

Result<Rules> load_rules(Strings paths) {
  if (const std::string site = site_rules_path(); os::exists(site)) paths.push_back(site);
  Rules all;
  for (const std::string& path : paths) {
    auto rules = os::read_file(path, kMiB).and_then([&](const std::string& text) {
      return verdict::log::parse_site_rules({path, text});
    });
    if (!rules) return rules;
    std::ranges::move(*rules, std::back_inserter(all));
  }
  return all;
}

}  // namespace muster::cli
