#pragma once

#include <deque>
#include <list>

#include "agent/attempt_file.h"
#include "os/children.h"

namespace muster::agent {

/// The commands that a job runs on this node beside its script. Each runs once, however often it is
/// asked for, and goes on if whoever asked has gone.
class Commands {
 public:
  using OnEnded = std::function<void(const protocol::CommandEnded&)>;

  Commands(os::EventLoop& loop, os::Children& children, const Assignment& assignment,
           OnEnded on_ended)
      : loop_(loop), children_(children), assignment_(assignment), on_ended_(std::move(on_ended)) {}

  void start(const protocol::RunCommand& command, const model::Payload& payload);

 private:
  /// Keeps the start of a command's stdout or stderr, and throws the rest away. It reads until the
  /// last writer has gone, which a process that the command has left behind may be.
  struct Stream {
    os::Fd pipe;
    std::string kept;
    bool is_wanted = true;
    os::Subscription reading;
  };
  using Streams = std::list<Stream>;

  Result<pid_t> spawn(const protocol::RunCommand& command, const model::Payload& payload,
                      int output, int errors);
  Streams::iterator capture(os::Fd pipe);
  static os::ReadStatus read_more(Stream& stream);
  std::string take(Streams::iterator stream);
  void finish(protocol::CommandEnded result);

  os::EventLoop& loop_;
  os::Children& children_;
  const Assignment& assignment_;
  OnEnded on_ended_;
  Streams streams_;
  std::map<std::string, std::optional<protocol::CommandEnded>> results_;  ///< By token.
  std::deque<std::string> ended_;  ///< Oldest first. Only the latest are remembered.
};

}  // namespace muster::agent
