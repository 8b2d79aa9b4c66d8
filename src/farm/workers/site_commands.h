#pragma once

#include <functional>
#include <list>

#include "os/children.h"

namespace muster::farm {

/// Runs sbatch, squeue and the like without waiting for them, and with a deadline.
class SiteCommands {
 public:
  /// Gets the command's stdout, or the first of its complaints.
  using OnResult = std::function<void(const Result<std::string>&)>;

  SiteCommands(os::EventLoop& loop, os::Children& children);
  ~SiteCommands();

  /// Never calls back before returning.
  void run(const Strings& command, std::string_view input, OnResult on_result);

  bool are_idle() const { return running_.empty(); }

 private:
  struct Running {
    std::string name;
    pid_t pid = 0;
    os::Fd output;
    os::Fd errors;
    OnResult on_result;
    os::Subscription deadline;
  };
  using Entry = std::list<Running>::iterator;

  Result<pid_t> start(Entry entry, const Strings& command, std::string_view input);
  void finish(Entry entry, const Result<std::string>& result);

  os::EventLoop& loop_;
  os::Children& children_;
  Environment environment_;
  std::list<Running> running_;
};

}  // namespace muster::farm
