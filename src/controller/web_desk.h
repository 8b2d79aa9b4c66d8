#pragma once

#include <functional>
#include <map>

#include "controller/passes.h"
#include "os/children.h"

namespace muster::controller {

/// What the controller does for `muster web`, which has no privilege of its own: it keeps the
/// passes on disk, and has jobs' logs read as their owners.
class WebDesk {
 public:
  using OnRead = std::function<void(client::Reply)>;

  /// `folder` is the controller's own, in the state folder.
  WebDesk(os::Children& children, client::Location location, const std::string& folder);

  const Passes& passes() const { return passes_; }
  Result<client::Pass> on(const Caller& caller, const client::ManagePass& call);

  /// Calls back later, unless it fails now.
  Result<void> read(const Caller& caller, const client::ReadOutput& call, const Books& books,
                    OnRead on_read);

 private:
  Result<void> save() const;

  os::Children& children_;
  client::Location location_;
  std::string path_;
  Passes passes_;
  std::map<store::UserId, int> readers_;
};

}  // namespace muster::controller
