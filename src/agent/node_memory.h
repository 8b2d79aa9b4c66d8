#pragma once

#include "protocol/agent_messages.h"

namespace muster::agent {

/// What a host remembers for a controller that has lost its queue: which queue it has served, and
/// how its latest scripts ended. Nothing here waits for the disk, or fails a job if that is full.
class NodeMemory {
 public:
  explicit NodeMemory(const std::string& folder);

  const protocol::QueueIdentity& queue() const { return queue_; }
  void note(const protocol::QueueIdentity& queue);

  /// At least the last 2 MiB are kept, which is some 20,000 small jobs.
  void note(const protocol::PastAttempt& attempt) const;
  std::vector<protocol::PastAttempt> past() const;

 private:
  std::string queue_path_;
  std::string past_path_;
  protocol::QueueIdentity queue_;
};

}  // namespace muster::agent
