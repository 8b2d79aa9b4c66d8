#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "os/fd.h"

/// Unix sockets with abstract names: they belong to one host, and leave no file behind. Anyone on
/// the host can connect to one, so always ask who has.
namespace muster::os {

Result<Fd> listen_locally(std::string_view name);
Result<Fd> connect_locally(std::string_view name);

/// The names that start with `prefix` and are being listened on.
Strings local_listeners(std::string_view prefix);

/// The same for a socket in the file system, whose path may be of any length. Anyone who can reach
/// it can connect. The caller sees to it that nobody else is listening there.
Result<Fd> listen_at(const std::string& path);
Result<Fd> connect_to(const std::string& path);

/// The user at the other end, as the kernel reports it.
std::optional<uid_t> peer_user(int socket);

/// The process at the other end, if it runs as our user.
std::optional<pid_t> own_peer(int socket);

}  // namespace muster::os
