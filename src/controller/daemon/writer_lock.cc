#include "controller/daemon/writer_lock.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>

#include "os/files.h"
#include "os/self.h"
#include "store/queue_files.h"

namespace muster::controller {
namespace {

constexpr std::string_view kFree = "free";
constexpr std::string_view kHeld = "held";
constexpr std::string_view kFencing = "fencing";
constexpr std::string_view kYielded = "yielded";

}  // namespace

WriterLock::WriterLock(std::string queue_folder, std::string host, Duration take_over_after)
    : queue_folder_(std::move(queue_folder)),
      folder_(queue_folder_ + "/writer"),
      host_(std::move(host)),
      take_over_after_(take_over_after) {}

/// A folder can be renamed onto another only while that is empty, so there is never a second file.
Result<void> WriterLock::create() {
  const auto draft = os::make_private_directory(folder_ + ".");
  if (!draft) return fail(draft.error());
  auto made = os::write_file(fmt::format("{}/{}", *draft, kFree), "");
  if (!made || !os::rename_file(*draft, folder_)) os::remove_tree(*draft);
  return made;
}

std::string WriterLock::holder() const {
  return std::string(cut(cut(name_, '.').second, '.').first);
}

Result<bool> WriterLock::try_to_take(Duration period) {
  Strings names = os::list_directory(folder_);
  if (names.empty()) return create().map([] { return false; });
  // A listing that races with a rename may show both names.
  const bool is_unchanged = names.size() == 1 && names.front() == name_;
  unchanged_for_ = is_unchanged ? unchanged_for_ + period : 0ms;
  name_ = names.front();

  const std::string_view state = cut(name_, '.').first;
  const bool is_ours = holder() == host_;
  if (state == kFree || (state == kYielded && !is_ours) || (state == kHeld && is_ours))
    return renew();
  if (unchanged_for_ < take_over_after_ && !(state == kFencing && is_ours)) {
    static_cast<void>(os::write_file(folder_ + ".waiting", os::random_hex(16)));
    return false;
  }

  auto is_taken = rename_to(kFencing);
  if (is_taken != true || !os::exists(store::database_in(queue_folder_))) return is_taken;
  const auto is_still_ours = [this] { return rename_to(kFencing) == true; };
  return store::fence_queue(queue_folder_, is_still_ours).and_then([this] { return renew(); });
}

Result<bool> WriterLock::rename_to(std::string_view state) {
  const std::string name = fmt::format("{}.{}.{}", state, host_, os::random_hex(16));
  const std::string path = fmt::format("{}/{}", folder_, name);
  const int error =
      std::rename(fmt::format("{}/{}", folder_, name_).c_str(), path.c_str()) == 0 ? 0 : errno;
  // NFS can report a failure when only its first reply was lost.
  if (error == 0 || os::exists(path)) {
    name_ = name;
    return true;
  }
  if (error == ENOENT || error == ESTALE) return false;
  errno = error;
  return fail(system_error("cannot write " + path));
}

Result<bool> WriterLock::renew() { return rename_to(kHeld); }

bool WriterLock::is_other_waiting() {
  const std::string sign = os::read_or_empty(folder_ + ".waiting");
  return std::exchange(others_sign_, sign).value_or(sign) != sign;
}

void WriterLock::release() { static_cast<void>(rename_to(kFree)); }
void WriterLock::yield() { static_cast<void>(rename_to(kYielded)); }

}  // namespace muster::controller
