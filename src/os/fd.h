#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace muster::os {

/// Owns a file descriptor. Every one that Muster opens is closed on exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

struct SocketPair {
  Fd ours;
  Fd theirs;
};

Result<Pipe> make_pipe();
Result<SocketPair> make_socket_pair();

/// A file with no name that holds `bytes`: a child's stdin, or a place for its stderr.
Result<Fd> make_memory_file(std::string_view bytes);

/// The first MiB or so of what has been written to such a file.
std::string read_back(const Fd& memory_file);

/// Waits for as long as that takes, even on a descriptor that someone else made non-blocking.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);

/// Fewer bytes at the end of the file, or after an error.
std::string read_at(const Fd& file, std::uint64_t offset, std::size_t size);

enum class ReadStatus { kData, kWouldBlock, kEnd };

/// Appends what one read gives, up to 64 KiB. An error counts as the end.
ReadStatus read_some(int fd, std::string& into);

}  // namespace muster::os
