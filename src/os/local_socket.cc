#include "os/local_socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <set>

#include "os/files.h"

namespace muster::os {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

int bind_and_listen(int socket, const sockaddr* address, socklen_t size) {
  return bind(socket, address, size) == 0 ? listen(socket, SOMAXCONN) : -1;
}

Result<Fd> open_socket(std::string_view name, Attach attach, bool is_abstract = true) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length =
      name.copy(address.sun_path + (is_abstract ? 1 : 0), sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return fail(system_error("cannot open a local socket"));
  }
  return socket;
}

/// An address holds about 100 bytes, so the folder is named by a descriptor.
Result<Fd> open_socket_at(const std::string& path, Attach attach) {
  const Fd folder(open(path.substr(0, path.rfind('/') + 1).c_str(), O_PATH | O_CLOEXEC));
  const std::string name = fmt::format("/proc/self/fd/{}/{}", folder.get(), base_name(path));
  auto socket = folder ? open_socket(name, attach, /*is_abstract=*/false) : Result<Fd>();
  if (!folder || !socket) return fail(system_error(path));
  return socket;
}

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

}  // namespace

Result<Fd> listen_locally(std::string_view name) { return open_socket(name, bind_and_listen); }

Result<Fd> listen_at(const std::string& path) {
  unlink(path.c_str());
  const mode_t before = umask(0);
  auto socket = open_socket_at(path, bind_and_listen);
  umask(before);
  return socket;
}

Result<Fd> connect_to(const std::string& path) { return open_socket_at(path, connect); }

Result<Fd> connect_locally(std::string_view name) { return open_socket(name, connect); }

Strings local_listeners(std::string_view prefix) {
  const std::string table = read_or_empty("/proc/self/net/unix");
  std::set<std::string_view> names;
  for (const std::string_view row : split(table, '\n')) {
    const std::string_view name = cut(row, '@').second;
    if (name.starts_with(prefix)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

std::optional<uid_t> peer_user(int socket) {
  const auto peer = peer_of(socket);
  return peer ? std::optional(peer->uid) : std::nullopt;
}

std::optional<pid_t> own_peer(int socket) {
  const auto peer = peer_of(socket);
  return peer && peer->uid == geteuid() ? std::optional(peer->pid) : std::nullopt;
}

}  // namespace muster::os
