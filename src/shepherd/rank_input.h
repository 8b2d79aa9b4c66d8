#pragma once

#include <map>

#include "os/fd.h"
#include "shepherd/context.h"

namespace muster::shepherd {

/// Feeds the leader's stdin to the ranks that read it. Each goes at its own pace, and the leader
/// hears how far they are.
class RankInput {
 public:
  /// A rank that reads nothing is given up, so that it does not hold up the others. `on_too_late`
  /// is called if it begins to read after all.
  RankInput(const Context& context, std::function<void(ProcessId)> on_too_late)
      : context_(context), on_too_late_(std::move(on_too_late)) {}

  /// Gives the end of the pipe that the rank is to read.
  Result<os::Fd> open(ProcessId process);
  void close(ProcessId process);
  void on(const wire::Input& input);

 private:
  struct Reader {
    os::Fd pipe;
    std::uint64_t written = 0;
    bool is_given_up = false;
    os::Subscription writable;

    bool has_read_nothing() const;
  };

  std::uint64_t received() const { return held_from_ + held_.size(); }
  void write(ProcessId process);
  void report_progress();
  void give_up_idle_readers();

  const Context& context_;
  std::function<void(ProcessId)> on_too_late_;
  std::map<ProcessId, Reader> readers_;
  std::string held_;
  std::uint64_t held_from_ = 0;
  std::uint64_t fastest_ = 0;
  bool has_ended_ = false;
  os::Subscription idle_timer_;
};

}  // namespace muster::shepherd
