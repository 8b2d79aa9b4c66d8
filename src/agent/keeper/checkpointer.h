#pragma once

#include <functional>
#include <vector>

#include "agent/attempt_file.h"
#include "agent/checkpoint/order.h"
#include "os/event_loop.h"
#include "os/users.h"

namespace muster::agent {

/// A keeper's link to muster-checkpoint, which stands between it and a script that can be saved.
class Checkpointer {
 public:
  /// If that program is killed, this is told that the script was.
  using OnNews = std::function<void(const checkpoint::News&)>;

  Checkpointer(os::EventLoop& loop, OnNews on_news) : loop_(loop), on_news_(std::move(on_news)) {}

  /// Gives the other end of the link, for the child.
  Result<os::Fd> open();
  bool is_open() const { return static_cast<bool>(socket_); }

  /// Call this with the child, which leads the process group of muster-checkpoint and of CRIU.
  void on_forked(pid_t child) { group_ = child; }

  /// Leaves out that group. The script has a session of its own.
  std::vector<pid_t> without_helpers(std::vector<pid_t> processes) const;

  void send(const checkpoint::Request& request) const;

  /// Handles the news that has arrived.
  void poll();

 private:
  os::EventLoop& loop_;
  OnNews on_news_;
  os::Fd socket_;
  os::Subscription reading_;
  pid_t group_ = 0;
  bool has_ended_ = false;
};

/// For the child that would otherwise execute the script. It returns only on failure.
int execute_with_checkpoints(const Assignment& assignment, const model::Payload& payload,
                             const os::User& user);

}  // namespace muster::agent
