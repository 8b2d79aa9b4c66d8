#include "shepherd/pmix/listener_hooks.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "os/network.h"
#include "shepherd/pmix/gateway.h"

namespace muster::shepherd::pmix {
namespace {

std::atomic<bool> is_open = false;
std::atomic<bool> socket_given = false;

}  // namespace

void start_accepting() { is_open = true; }

extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  if (address->sa_family == AF_INET && !socket_given.exchange(true)) {
    return dup2(kListenerFd, socket) < 0 ? -1 : 0;
  }
  return static_cast<int>(syscall(SYS_bind, socket, address, size));
}

extern "C" int accept(int listener, sockaddr* address, socklen_t* size) {
  if (is_open) {
    const int client = accept4(listener, address, size, SOCK_CLOEXEC);
    if (client < 0 || os::loopback_peer(client) == geteuid()) return client;
    close(client);
  } else {
    // We must not block until accepting starts, since some versions accept on the thread that has
    // to register worlds.
    constexpr useconds_t kBriefly = 200;
    usleep(kBriefly);
  }
  errno = EAGAIN;
  return -1;
}

}  // namespace muster::shepherd::pmix
