// libmuster-criu.so, which is preloaded into CRIU, and never into a job.
//
// CRIU 3.17 takes itself for the host's root, and gives up at a few calls that a user namespace
// does not allow and that a user's job does not need. This makes it ask for less. It grants
// nothing: the kernel still checks every call.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" {

// With any other id, CRIU tries to become root.
[[gnu::visibility("default")]] uid_t getuid() noexcept { return 0; }
[[gnu::visibility("default")]] uid_t geteuid() noexcept { return 0; }

// A user's socket has no mark, and its buffers are within the limits.
[[gnu::visibility("default")]] int setsockopt(int socket, int level, int option, const void* value,
                                              socklen_t size) noexcept {
  if (level == SOL_SOCKET && option == SO_MARK) return 0;
  if (level == SOL_SOCKET && option == SO_SNDBUFFORCE) option = SO_SNDBUF;
  if (level == SOL_SOCKET && option == SO_RCVBUFFORCE) option = SO_RCVBUF;
  return static_cast<int>(syscall(SYS_setsockopt, socket, level, option, value, size));
}
}
