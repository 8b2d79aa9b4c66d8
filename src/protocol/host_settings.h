#pragma once

#include "health/settings.h"
#include "resource/amounts.h"

/// How a host gets its part of muster.toml from the controller.
namespace muster::protocol {

/// All that a host learns of muster.toml, beside what travels with each attempt. It says nothing of
/// other nodes, the policy, mail or power. The controller sends it after Hello and at each reload.
struct HostSettings {
  static constexpr std::string_view kKind = "settings";
  Strings controllers;
  bool is_node = false;  ///< Otherwise it is a login host.
  resource::StatedAmounts declared;
  bool uses_cgroups = false;
  std::optional<health::Settings> checks;  ///< Only this host's. Empty if it is to make none.

  bool runs_jobs() const { return is_node && declared.cpus != 0U; }
  std::uint32_t gpus() const { return static_cast<std::uint32_t>(declared.gpus.value_or(0)); }
  MUSTER_FIELDS({1, controllers}, {2, is_node}, {3, declared}, {4, uses_cgroups}, {5, checks})
};

/// An agent that has never had its settings sends this before Hello, which depends on them.
struct AskSettings {
  static constexpr std::string_view kKind = "ask-settings";
  MUSTER_FIELDS()
};

/// Says which muster.toml a host has, so that the controller can point out a stale copy.
struct ConfigCopy {
  static constexpr std::string_view kKind = "config-copy";
  std::uint64_t digest = 0;  ///< Zero if its file only says where the controller is.
  MUSTER_FIELDS({1, digest})
};

}  // namespace muster::protocol
