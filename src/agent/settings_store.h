#pragma once

#include <functional>

#include "config/host_config.h"
#include "os/children.h"

namespace muster::agent {

/// Keeps the controller's settings on this host's disk, and says which muster.toml the host has.
/// That file may lie on a mount that hangs, so the work is done in children.
class SettingsStore {
 public:
  using OnCopy = std::function<void(protocol::ConfigCopy)>;

  SettingsStore(os::EventLoop& loop, os::Children& children, config::Location location,
                const config::HostConfig& host, OnCopy on_copy);

  /// Call whenever the controller has sent the settings that are now in `host`.
  void on_received();

 private:
  void save();
  void read_copy();

  os::Children& children_;
  config::Location location_;
  const config::HostConfig& host_;
  OnCopy on_copy_;
  bool is_unsaved_ = false;
  bool is_saving_ = false;
  bool has_copy_ = false;
  std::uint64_t last_reading_ = 0;
  std::string last_complaint_;
  os::Subscription reviewing_;
};

}  // namespace muster::agent
