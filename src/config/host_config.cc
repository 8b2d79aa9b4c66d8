#include "config/host_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/files.h"
#include "os/self.h"
#include "wire/codec.h"

namespace muster::config {
namespace {

using protocol::HostSettings;

std::string settings_file(const HostConfig& host) { return host.folder() + "/settings"; }
std::string public_settings_file(const HostConfig& host) { return settings_file(host) + ".public"; }

HostSettings without_commands(HostSettings settings) {
  if (!settings.checks) return settings;
  settings.checks->checks.clear();
  if (!settings.checks->room.command.empty()) settings.checks->room = {};
  for (health::ServiceSettings& service : settings.checks->services) service.test.clear();
  return settings;
}

std::optional<HostSettings> read_saved_settings(const HostConfig& host) {
  for (const std::string& path : {settings_file(host), public_settings_file(host)}) {
    if (auto saved = wire::decode<HostSettings>(os::read_or_empty(path))) return saved;
  }
  return std::nullopt;
}

/// A host may be known with its domain or without. Its keys and state may be left from the other
/// name, so the file is asked first.
std::string name_of_this_host(const Location& location, const Config& own, const Strings& listed) {
  const std::string full = os::host_name();
  const Strings names{full, location.host};
  if (const auto found = std::ranges::find_first_of(names, listed); found != names.end())
    return *found;
  for (const std::string& name : names) {
    if (os::exists(own.key_file(name))) return name;
  }
  return os::exists(settings_file({full, own})) ? full : location.host;
}

/// Whether a sound and whole file, which gives the host `in_file`, outranks what it has saved. A
/// stale copy must not open a node to every login, so it cannot make a node anything less.
bool prefers_file(const Location& location, const HostConfig& host, const HostSettings& in_file) {
  // With its key, a host may have been added since its file was copied.
  if (host.is_unlisted && !host.own.is_controller_host(location.host))
    return !host.settings && !os::exists(host.own.key_file(host.name));
  if (!host.settings) return true;
  if (!host.is_unlisted && host.settings->is_node && !in_file.is_node) return false;
  // A user can read no commands in the saved settings, but can in this file.
  return os::read_or_empty(settings_file(host)).empty() ||
         os::modified_at(location.config_file) > os::modified_at(settings_file(host));
}

}  // namespace

HostSettings settings_for(const Config& config, const std::string& host, const NodeConfig* node) {
  HostSettings settings{.controllers = config.controller_hosts(),
                        .is_node = node != nullptr,
                        .declared = node != nullptr ? node->declared : resource::StatedAmounts{},
                        .uses_cgroups = config.uses_cgroups};
  if (config.health.is_on) settings.checks = config.health.checks.on(host, settings.runs_jobs());
  return settings;
}

HostConfig host_config(const Config& config, const std::string& name) {
  const auto node = std::ranges::find(config.nodes, name, &NodeConfig::name);
  return {name, config, settings_for(config, name, node == config.nodes.end() ? nullptr : &*node)};
}

Result<HostConfig> load_host_config(const Location& location, const std::string& given) {
  const auto text = os::read_file(location.config_file, kMaxConfigBytes);
  if (!text) return fail(text.error());
  const auto contact = parse_contact(*text, location.config_file, location.folder);
  const auto whole = parse_config(*text, location.config_file, location.folder);
  if (!contact) return fail(whole ? contact.error() : whole.error());

  const Strings listed = whole ? whole->agent_hosts() : Strings{};
  HostConfig host{given.empty() ? name_of_this_host(location, contact->config, listed) : given,
                  contact->config};
  host.settings = read_saved_settings(host);
  host.has_copy = !contact->is_all;
  if (!host.has_copy) return host;
  if (!whole) {
    if (!host.settings) return fail(whole.error());
    host.fault = whole.error();
    return host;
  }
  host.is_unlisted = std::ranges::count(listed, host.name) == 0;
  const HostSettings in_file = *host_config(*whole, host.name).settings;
  if (prefers_file(location, host, in_file)) host.settings = in_file;
  return host;
}

Result<void> save_settings(const HostConfig& host) {
  const std::string whole = wire::encode(*host.settings);
  if (os::read_or_empty(settings_file(host)) == whole) {
    os::touch(settings_file(host));  // It is now newer than any copied file.
    return {};
  }
  const std::string for_all = wire::encode(without_commands(*host.settings));
  return os::replace_file_durably(public_settings_file(host), for_all, 0644).and_then([&] {
    return os::replace_file_durably(settings_file(host), whole, 0600);
  });
}

std::uint64_t digest_of_copy(const Location& location) {
  const std::string text = os::read_file(location.config_file, kMaxConfigBytes).value_or("");
  const auto contact = parse_contact(text, location.config_file, location.folder);
  return contact && contact->is_all ? 0 : digest_of(text);
}

}  // namespace muster::config
