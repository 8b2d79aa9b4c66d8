#pragma once

#include <string>

#include "verdict/log/rule.h"

namespace muster::cli {

/// rules.toml, beside the cluster's muster.toml.
std::string site_rules_path();

/// The rules in those files, and then the site's if it has any.
Result<verdict::log::Rules> load_rules(Strings paths);

}  // namespace muster::cli
