#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "os/event_loop.h"
#include "os/fd.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// The commands, such as ssh, by which this shepherd starts its children for the leader. They are
/// not its own child processes, so it neither waits for them with the ranks nor kills them, and the
/// children outlive it. The leader learns only that one has ended, and then calls that host itself.
class ChildCalls {
 public:
  using OnEnded = std::function<void(wire::EndOfCall)>;

  ChildCalls(os::EventLoop& loop, OnEnded on_ended) : loop_(loop), on_ended_(std::move(on_ended)) {}

  void start(const wire::MakeCall& call, const wire::Job& job);
  void hang_up(wire::EndOfCall call);

 private:
  struct Running {
    pid_t pid = 0;
    os::Fd errors;  ///< Its end shows that of the command.
    os::Subscription readable;
  };

  os::EventLoop& loop_;
  OnEnded on_ended_;
  std::map<std::uint32_t, Running> running_;
};

}  // namespace muster::shepherd
