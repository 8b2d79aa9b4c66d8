#pragma once

#include <deque>
#include <functional>
#include <map>

#include "agent/run_file.h"
#include "os/children.h"

namespace muster::agent {

/// The commands that a job runs on this node beside its script. Each runs once, however often it is
/// asked for, and goes on if whoever asked has gone.
class Steps {
 public:
  using OnEnded = std::function<void(const client::StepEnded&)>;

  Steps(os::Children& children, const Assignment& assignment, OnEnded on_ended)
      : children_(children), assignment_(assignment), on_ended_(std::move(on_ended)) {}

  void start(const client::RunStep& step, const request::Payload& payload);

 private:
  struct Step {
    os::Fd output;
    os::Fd errors;
    std::optional<client::StepEnded> result;
  };

  Result<pid_t> spawn(const client::RunStep& asked, const request::Payload& payload, Step& step);
  void finish(client::StepEnded result);

  os::Children& children_;
  const Assignment& assignment_;
  OnEnded on_ended_;
  std::map<std::string, Step> steps_;
  std::deque<std::string> ended_;  ///< Oldest first. Only the latest are remembered.
};

}  // namespace muster::agent
