#pragma once

#include "agent/attempt_file.h"
#include "os/children.h"

namespace muster::agent {

/// Runs the site's prolog or epilog, one at a time, and kills one that outlasts `hook_limit`.
class Hook {
 public:
  /// Gets what went wrong, or nothing.
  using Then = std::function<void(const std::string&)>;

  Hook(os::EventLoop& loop, os::Children& children, const Assignment& assignment)
      : loop_(loop), children_(children), assignment_(assignment) {}

  /// An empty `path` succeeds at once.
  void run(const std::string& name, const std::string& path,
           std::optional<ExitStatus> script_status, const Then& then);

 private:
  os::EventLoop& loop_;
  os::Children& children_;
  const Assignment& assignment_;
  os::Subscription deadline_;
};

}  // namespace muster::agent
