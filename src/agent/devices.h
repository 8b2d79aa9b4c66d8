#pragma once

#include <sys/types.h>

#include "agent/cgroups.h"

/// Keeps a cgroup's processes from opening devices. Version 1 has a controller for that, and
/// version 2 takes a BPF program.
namespace muster::agent {

/// The number of a character device on this host. Nothing if `path` is no such thing.
std::optional<dev_t> device_number(const std::string& path);

/// Whether `deny_devices` will work on the children of `parent`.
bool can_deny_devices(const Cgroup& parent);

Result<void> deny_devices(const Cgroup& group, const Strings& paths);

}  // namespace muster::agent
