#include "controller/daemon/last_good_config.h"

#include <fmt/core.h>

#include "base/host_list.h"
#include "os/files.h"
#include "os/log.h"

namespace muster::controller {
namespace {

/// Each controller has its own, so the newest also says which of them last made a change.
std::string last_good_file(const config::Location& location, const config::Config& config,
                           std::string_view writer) {
  return fmt::format("{}/last-good.{}.toml", config.queue_folder(location.host),
                     short_host_name(writer));
}

std::string latest_good_file(const config::Location& location, const config::Config& contact) {
  std::string latest = last_good_file(location, contact, location.host);
  for (const std::string& host : contact.controller_hosts()) {
    const std::string path = last_good_file(location, contact, host);
    if (os::modified_at(path) > os::modified_at(latest)) latest = path;
  }
  return latest;
}

}  // namespace

Result<ChosenConfig> read_own_config(const config::Location& location) {
  auto text = os::read_file(location.config_file, config::kMaxConfigBytes);
  if (!text) return fail(text.error());
  auto config = config::parse_config(*text, location.config_file, location.folder);
  if (!config) return fail(config.error());
  for (const std::string& host : config->agent_hosts()) {
    if (const auto key = config::read_key(*config, host); !key) return fail(key.error());
  }
  return ChosenConfig{std::move(*config), std::move(*text)};
}

Result<ChosenConfig> choose_config(const config::Location& location) {
  if (location.is_personal()) return ChosenConfig{*config::load_config(location)};
  auto own = read_own_config(location);
  const auto contact = config::parse_contact(os::read_or_empty(location.config_file),
                                             location.config_file, location.folder);
  if (!contact) return own;
  const std::string path = latest_good_file(location, contact->config);
  auto kept = os::read_file(path, config::kMaxConfigBytes).and_then([&](const std::string& text) {
    return config::parse_config(text, path, location.folder);
  });
  if (!kept) return own;
  kept->state_folder = contact->config.state_folder;
  kept->key_folder = contact->config.key_folder;
  if (!own) {
    return ChosenConfig{
        .config = std::move(*kept),
        .passed_over = fmt::format("muster.toml is refused, and {} stays in effect: {}", path,
                                   own.error().text())};
  }
  const bool is_stale = kept->digest != own->config.digest &&
                        path != last_good_file(location, contact->config, location.host) &&
                        os::modified_at(path) > os::modified_at(location.config_file);
  if (!is_stale) return own;
  return ChosenConfig{
      .config = std::move(*kept),
      .passed_over = fmt::format("{} is older than {}, which stays in effect; copy that over it",
                                 location.config_file, path)};
}

void keep_as_last_good(const config::Location& location, const ChosenConfig& chosen) {
  if (chosen.text.empty()) return;
  // Writing the same again would make an edit that awaits the other controller look stale.
  const std::string latest = os::read_or_empty(latest_good_file(location, chosen.config));
  if (config::digest_of(latest) == chosen.config.digest) return;
  const std::string path = last_good_file(location, chosen.config, location.host);
  const auto kept = os::replace_file_durably(path, chosen.text, 0600);
  if (!kept) os::log("no copy of muster.toml is kept: " + kept.error().text());
}

}  // namespace muster::controller
