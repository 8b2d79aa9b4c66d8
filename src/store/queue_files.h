#pragma once

#include <functional>

#include "os/fd.h"

/// The files of a queue that no controller has open: making, copying and replacing them.
namespace muster::store {

inline constexpr const char* kHowToRestore =
    "bring it back with muster cluster restore FILE, or go on without it by restore --empty";

inline std::string database_in(const std::string& folder) { return folder + "/queue.db"; }
inline std::string lock_in(const std::string& folder) { return folder + "/controller.lock"; }

/// Keeps controllers out of the folder until it is closed.
Result<os::Fd> lock_queue(const std::string& folder);

/// Makes an empty queue, which has its name only once it is whole.
Result<void> create_database(const std::string& path);

/// Copies a database and its log into one sound file. `on_progress` is called every few MiB.
Result<void> copy_database(
    const std::string& from, const std::string& to,
    const std::function<void()>& on_progress = [] {});

/// Replaces the queue and its lock with copies. A controller that still has them open can then
/// write only to files that have no name. It gives up if `may_go_on`, which it asks often, says no.
Result<void> fence_queue(const std::string& folder, const std::function<bool()>& may_go_on);

/// The epoch of a queue that has none to count on from. It is above any that agents have seen,
/// unless the clock has gone back.
std::uint64_t fresh_epoch();

/// Puts a backup, or an empty queue, in the folder. `cluster` is the id that it must have, if that
/// is known. Gives the name under which the queue that was there is kept, if there was one.
Result<std::string> restore_queue(const std::string& folder,
                                  const std::optional<std::string>& backup,
                                  const std::string& cluster);

}  // namespace muster::store
