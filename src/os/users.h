#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"

/// Each of these asks the name service, and so may hang.
namespace muster::os {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name;
  std::string home;
  std::string shell;
};

std::optional<User> find_user(uid_t uid);
std::optional<User> find_user(const std::string& name);

/// The names of the user's groups, the primary one first.
Strings groups_of(const User& user);

/// Each gives the number, if it has no name here.
std::string user_name(uid_t uid);
std::string group_name(gid_t gid);

/// Takes on the user's ids and groups for good, with `group` as the primary one if they are in it.
Result<void> become_user(const User& user, std::optional<gid_t> group = {});

/// $XDG_STATE_HOME, or its default.
Result<std::string> state_home(const Environment& environment);

}  // namespace muster::os
