#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <vector>

#include "launch/sampler.h"

/// How `muster stacks` reaches a running leader of the same user on the same host.
namespace muster::launch {

class ControlServer {
 public:
  ControlServer(os::EventLoop& loop, Sampler& sampler);

 private:
  void accept();

  os::EventLoop& loop_;
  Sampler& sampler_;
  os::Fd listener_;
  os::Subscription acceptable_;
  std::list<std::shared_ptr<wire::Link>> clients_;
};

/// The process ids of our user's leaders whose ranks are running.
std::vector<pid_t> running_leaders();

Result<wire::RankSamples> ask_for_stacks(pid_t leader);

}  // namespace muster::launch
