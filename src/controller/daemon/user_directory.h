#pragma once

#include <chrono>
#include <map>
#include <set>

#include "os/children.h"
#include "schedule/policy.h"

namespace muster::controller {

/// Asks the name service about users, in children, since it may hang.
class UserDirectory {
 public:
  /// Gets nothing if the look-up failed, and then what was known before should stand.
  using OnAnswer = std::function<void(UserId, const std::optional<schedule::UserInfo>&)>;

  UserDirectory(os::Children& children, OnAnswer on_answer)
      : children_(children), on_answer_(std::move(on_answer)) {}

  /// Says whether an answer is to come, which it is unless the last one is recent.
  bool refresh(UserId user);

  /// Expires every cached answer.
  void forget() { good_until_.clear(); }

 private:
  os::Children& children_;
  OnAnswer on_answer_;
  std::set<UserId> asked_;
  std::map<UserId, std::chrono::steady_clock::time_point> good_until_;
};

}  // namespace muster::controller
