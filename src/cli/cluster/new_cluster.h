#pragma once

#include <string>

#include "config/config.h"

/// What `muster cluster init` and `muster cluster import` share.
namespace muster::cli {

/// With no slash at its end.
std::string absolute_folder(std::string folder);

/// The end of a new muster.toml: comments on the settings that most sites can do without.
std::string optional_settings();

/// Writes `text` as muster.toml, makes the keys, and prints what to do next.
Result<void> write_new_cluster(const std::string& folder, const std::string& text,
                               const config::Config& config);

}  // namespace muster::cli
