#pragma once

#include <chrono>
#include <map>
#include <vector>

#include "verdict/run_record.h"
#include "wire/messages.h"

namespace muster::launch {

/// Keeps the end of each rank's stdout and stderr, wherever the output itself is sent. The more
/// ranks there are, the less of each. Does no I/O and reads no clock.
class OutputTails {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit OutputTails(std::size_t ranks);

  void add(const std::string& host, const wire::Output& output, Time now);

  /// Only the first call counts.
  void on_failure(Time now) { failed_at_ = failed_at_.value_or(now); }

  /// What a rank has printed so far.
  std::vector<verdict::Tail> of(ProcessId process) const;

  std::map<ProcessId, verdict::RankOutput> take();

 private:
  struct Kept {
    std::string host;
    std::string out;
    std::string err;
    Time last_heard;
  };

  std::size_t bytes_each_;
  std::map<ProcessId, Kept> kept_;
  std::optional<Time> failed_at_;
};

}  // namespace muster::launch
