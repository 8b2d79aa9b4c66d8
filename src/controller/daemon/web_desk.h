#pragma once

#include <functional>
#include <map>

#include "controller/daemon/agent_links.h"
#include "controller/daemon/passes.h"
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

  /// Takes the hosts' keys. A pass lasts only while the host on which it was made keeps its key and
  /// its rights.
  void trust(const Config& config, const AgentLinks::Keys& keys);
  std::string voucher_of(const std::string& host) const;

  /// Calls back later, unless it fails now.
  Result<void> read(const Caller& caller, const client::ReadOutput& call, const Books& books,
                    OnRead on_read);

 private:
  void save() const;

  os::Children& children_;
  client::Location location_;
  std::string path_;
  Passes passes_;
  std::map<std::string, std::string> vouchers_;
  std::map<store::UserId, int> readers_;
};

}  // namespace muster::controller
