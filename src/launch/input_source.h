#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/event_loop.h"

namespace muster::launch {

/// Reads our stdin, on a thread: it is shared with the caller, so we may not make it non-blocking.
/// It reads only a little ahead of what rank 0 has taken.
class InputSource {
 public:
  /// Gets each piece, and an empty one at the end.
  using OnInput = std::function<void(std::string)>;

  explicit InputSource(os::EventLoop& loop);
  ~InputSource();

  /// For each run of the ranks. A file is read again from where it first stood; a pipe carries on.
  void begin(OnInput on_input);
  void end();

  /// So many bytes have reached the rank.
  void on_credit(std::size_t bytes);

 private:
  struct Shared;
  void read_more();
  void deliver(std::string bytes);

  std::shared_ptr<Shared> shared_;
  OnInput on_input_;
  off_t file_start_;
  off_t file_offset_ = 0;
  std::size_t unacknowledged_ = 0;
  std::string held_;  ///< Read between two runs.
  bool is_reading_ = false;
  bool at_end_ = false;
};

}  // namespace muster::launch
