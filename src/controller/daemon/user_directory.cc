#include "controller/daemon/user_directory.h"

#include "base/ids.h"
#include "os/users.h"
#include "wire/codec.h"

namespace muster::controller {

bool UserDirectory::refresh(UserId user) {
  using std::chrono::steady_clock;
  if (steady_clock::now() < good_until_[user]) return false;
  if (!asked_.insert(user).second) return true;
  children_.capture_forked(
      [user] {
        const auto found = os::find_user(number(user));
        return found ? wire::encode(schedule::UserInfo{user, found->name, groups_of(*found)}) : "";
      },
      5s,
      [this, user](const std::optional<std::string>& bytes) {
        const auto user_info = wire::decode<schedule::UserInfo>(bytes.value_or(""));
        asked_.erase(user);
        good_until_[user] = steady_clock::now() + (user_info ? 10min : 1min);
        on_answer_(user, user_info);
      });
  return true;
}

}  // namespace muster::controller
