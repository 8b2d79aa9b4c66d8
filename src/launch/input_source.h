#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "os/event_loop.h"
#include "wire/messages.h"

namespace muster::launch {

/// Reads our stdin, on a thread: it is shared with the caller, so we may not make it non-blocking.
/// It reads only a little ahead of what the fastest rank has taken.
class InputSource {
 public:
  /// Gets each piece, and an empty one at the end.
  using OnInput = std::function<void(std::string)>;

  explicit InputSource(os::EventLoop& loop);
  ~InputSource();

  /// For each run of the ranks. A file is read again from where it first stood; a pipe carries on.
  void begin(const std::vector<HostId>& readers, OnInput on_input);
  void end();

  void on_taken(HostId host, const wire::InputTaken& taken);

 private:
  struct Shared;
  void read_more();
  void deliver(std::string bytes);

  std::shared_ptr<Shared> shared_;
  OnInput on_input_;
  off_t file_start_;
  off_t file_offset_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t taken_by_fastest_ = 0;
  std::map<HostId, std::uint64_t> taken_by_slowest_;  ///< Of each host where a rank still reads.
  std::string held_;                                  ///< Read between two runs.
  bool is_reading_ = false;
  bool at_end_ = false;
};

}  // namespace muster::launch
