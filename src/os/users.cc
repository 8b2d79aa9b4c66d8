#include "os/users.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

namespace muster::os {
namespace {

std::optional<User> user_from(const passwd* entry) {
  if (entry == nullptr) return std::nullopt;
  return User{entry->pw_uid, entry->pw_gid, entry->pw_name, entry->pw_dir, entry->pw_shell};
}

}  // namespace

std::optional<User> find_user(uid_t uid) { return user_from(getpwuid(uid)); }

std::optional<User> find_user(const std::string& name) { return user_from(getpwnam(name.c_str())); }

Strings groups_of(const User& user) {
  std::vector<gid_t> ids(64);
  int count = static_cast<int>(ids.size());
  while (getgrouplist(user.name.c_str(), user.gid, ids.data(), &count) < 0)
    ids.resize(static_cast<std::size_t>(count));
  ids.resize(static_cast<std::size_t>(count));
  Strings names;
  names.reserve(ids.size());
  for (const gid_t id : ids) names.push_back(group_name(id));
  return names;
}

std::string group_name(gid_t gid) {
  const group* entry = getgrgid(gid);
  return entry != nullptr ? entry->gr_name : std::to_string(gid);
}

std::string user_name(uid_t uid) {
  const auto user = find_user(uid);
  return user ? user->name : std::to_string(uid);
}

Result<void> become_user(const User& user, std::optional<gid_t> group) {
  if (initgroups(user.name.c_str(), user.gid) != 0 ||
      setgid(group && group_member(*group) != 0 ? *group : user.gid) != 0 ||
      setuid(user.uid) != 0) {
    return fail(system_error("cannot become the user " + user.name));
  }
  return {};
}

Result<std::string> state_home(const Environment& environment) {
  if (const auto state = value_of(environment, "XDG_STATE_HOME"); state.starts_with('/'))
    return std::string(state);
  std::string home(value_of(environment, "HOME"));
  if (!home.starts_with('/')) home = find_user(geteuid()).value_or(User{}).home;
  if (home.empty()) return fail({.cause = "there is no home directory", .remedy = "set HOME"});
  return home + "/.local/state";
}

}  // namespace muster::os
