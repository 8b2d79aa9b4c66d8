#pragma once

#include "base/error.h"
#include "base/units.h"

namespace muster::controller {

/// Says which of two controllers may write to the queue that they share.
///
/// It is one empty file, whose name says who holds it. The holder renames it to show that it lives,
/// and the other takes it by renaming it too. Only one of two renames of a name can succeed, on NFS
/// as well, so no file lock has to work, and no clocks have to agree.
class WriterLock {
 public:
  /// No other controller may be running on `host`.
  WriterLock(std::string queue_folder, std::string host, Duration take_over_after);

  /// Call this every `period` until it gives true. A holder that has not shown life for
  /// `take_over_after` is fenced off from the queue.
  Result<bool> try_to_take(Duration period);

  /// The host that was last seen to hold it.
  std::string holder() const;

  /// False if it has been taken from us. Whatever we saved before a true answer, a successor has.
  Result<bool> renew();

  /// Whether the other controller has shown since the last call that it is waiting.
  bool is_other_waiting();

  /// Call these once the queue is closed. After `yield`, this host is the last to take it back.
  void release();
  void yield();

 private:
  Result<void> create();
  Result<bool> rename_to(std::string_view state);

  std::string queue_folder_;
  std::string folder_;
  std::string host_;
  Duration take_over_after_;
  std::string name_;  ///< "STATE.HOST.RANDOM", as last seen or written.
  Duration unchanged_for_{};
  std::optional<std::string> others_sign_;
};

}  // namespace muster::controller
