#include "os/local_socket.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <set>

#include "os/files.h"

namespace muster::os {
namespace {

using Attach = int (*)(int, const sockaddr*, socklen_t);

Result<Fd> open_socket(std::string_view name, Attach attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return fail(system_error("cannot open a local socket"));
  }
  return socket;
}

}  // namespace

Result<Fd> listen_locally(std::string_view name) {
  return open_socket(name, [](int socket, const sockaddr* address, socklen_t size) {
    return bind(socket, address, size) == 0 ? listen(socket, SOMAXCONN) : -1;
  });
}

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

std::optional<pid_t> own_peer(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid()) {
    return std::nullopt;
  }
  return peer.pid;
}

}  // namespace muster::os
