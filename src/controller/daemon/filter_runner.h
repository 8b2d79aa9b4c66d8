#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/ids.h"
#include "os/children.h"

namespace muster::controller {

/// Runs the site's submit filter in child processes, a few at a time and each with a deadline.
/// Users take turns, so that one who floods it keeps nobody else waiting for long.
class FilterRunner {
 public:
  struct Request {
    Strings command;
    Duration limit{};
    std::string input;
    std::function<void(const Result<std::string>& printed)> on_done;
  };

  /// Dropping it withdraws the request.
  using Ticket = std::shared_ptr<Request>;

  FilterRunner(os::EventLoop& loop, os::Children& children) : loop_(loop), children_(children) {}
  FilterRunner(const FilterRunner&) = delete;
  FilterRunner& operator=(const FilterRunner&) = delete;
  ~FilterRunner();

  /// Never calls back before returning.
  [[nodiscard]] Ticket add(UserId user, Request request);

 private:
  struct Run {
    std::weak_ptr<Request> request;
    std::optional<pid_t> pid;  ///< Until it has exited.
    os::Fd output;
    os::Fd errors;
    os::Subscription deadline;
  };

  void start_waiting();
  Result<pid_t> start(std::uint64_t id, const Request& request);
  void on_exit(std::uint64_t id, ExitStatus status);
  void finish(std::uint64_t id, const Result<std::string>& printed);
  void stop(const Run& run);

  os::EventLoop& loop_;
  os::Children& children_;
  std::map<UserId, std::deque<std::weak_ptr<Request>>> waiting_;
  UserId last_user_{};
  std::map<std::uint64_t, Run> runs_;
  std::uint64_t last_id_ = 0;
};

}  // namespace muster::controller
