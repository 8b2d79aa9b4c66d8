#pragma once

#include "config/location.h"
#include "controller/auth/authorise.h"
#include "os/children.h"

namespace muster::controller {

/// Has jobs' logs read for `muster web`, which has no privilege of its own, by processes that
/// become the jobs' owners.
class OutputReaders {
 public:
  using OnRead = std::function<void(protocol::Reply)>;

  OutputReaders(os::Children& children, config::Location location)
      : children_(children), location_(std::move(location)) {}

  /// Calls back later, unless it fails now.
  Result<void> start(const Caller& caller, const protocol::ReadOutput& call,
                     const ClusterState& state, OnRead on_read);

 private:
  os::Children& children_;
  config::Location location_;
  std::map<UserId, int> readers_;
};

}  // namespace muster::controller
