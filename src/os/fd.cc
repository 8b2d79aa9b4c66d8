#include "os/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/units.h"

namespace muster::os {

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    fd_ = std::exchange(other.fd_, -1);
  }
  return *this;
}

void Fd::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail(system_error("cannot make a pipe"));
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<SocketPair> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail(system_error("cannot make a socket pair"));
  }
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

Result<Fd> make_memory_file(std::string_view bytes) {
  Fd file(memfd_create("muster", MFD_CLOEXEC));
  if (!file || !write_all(file.get(), bytes) || lseek(file.get(), 0, SEEK_SET) != 0) {
    return fail(system_error("cannot make a file in memory"));
  }
  return file;
}

std::string read_back(const Fd& memory_file) {
  std::string bytes;
  lseek(memory_file.get(), 0, SEEK_SET);
  while (bytes.size() < kMiB && read_some(memory_file.get(), bytes) == ReadStatus::kData) {
  }
  return bytes;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::string read_at(const Fd& file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(count < 0 ? 0 : static_cast<std::size_t>(count));
  return bytes;
}

ReadStatus read_some(int fd, std::string& into) {
  std::array<char, 64 * kKiB> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (count <= 0) return count < 0 && errno == EAGAIN ? ReadStatus::kWouldBlock : ReadStatus::kEnd;
  into.append(buffer.data(), static_cast<std::size_t>(count));
  return ReadStatus::kData;
}

}  // namespace muster::os
