#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/instant.h"
#include "base/text.h"
#include "base/units.h"
#include "os/fd.h"

namespace muster::os {

/// `flags` are those of open(2).
Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0666);

/// Refuses a file of more than `max_bytes`, without reading the rest.
Result<std::string> read_file(const std::string& path, std::size_t max_bytes = 64 * kMiB);

/// For files in /proc and /sys, which may vanish at any time: empty if it cannot be read.
std::string read_or_empty(const std::string& path);

/// The last `bytes` of a regular file. Empty if it is anything else, or cannot be read.
std::string read_tail(const std::string& path, std::size_t bytes);

Result<void> write_file(const std::string& path, std::string_view bytes);

/// Refuses a path that exists. The file gets `mode`, whatever the umask, and is whole or absent.
Result<void> write_new_file(const std::string& path, std::string_view bytes, mode_t mode);

Result<void> rename_file(const std::string& from, const std::string& to);

/// Readers see the old bytes or the new ones, and never a part. It does not wait for the disk.
Result<void> replace_file(const std::string& path, std::string_view bytes, mode_t mode);

/// The same, but it waits until the new bytes are on disk, so a crash too leaves one or the other.
Result<void> replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode);

/// Gives a finished file its name, in place of any other, and waits until both are on disk.
Result<void> install_file(const std::string& draft, const std::string& path);

bool exists(const std::string& path);

/// The names in a directory, in no order. Empty if it cannot be read.
Strings list_directory(const std::string& path);

/// Empty if `path` is not a link.
std::string read_link(const std::string& path);

/// Makes a directory that only we can enter, named `prefix` and six random characters.
Result<std::string> make_private_directory(const std::string& prefix);

/// Makes a directory that only we can enter. Whatever has that name already is moved aside, which
/// in a shared folder only root can do, so nobody can spoil it by guessing the name.
Result<void> claim_directory(const std::string& path);

/// Makes `path` and its parents. Those that it makes get `mode`, whatever the umask.
Result<void> make_directories(const std::string& path, mode_t mode);

/// Holds `path` against other processes until it is closed. Not open if the file system has no
/// locks, as on some NFS mounts.
Result<Fd> lock_file(const std::string& path);

/// Follows no links and stays on one file system.
void remove_tree(const std::string& path);

bool is_executable_file(const std::string& path);

/// Looks `name` up as a shell would. A name with a slash stands for itself.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path);

/// Sets the time at which a file was last modified to now. It does not wait for the disk.
void touch(const std::string& path);
std::optional<Instant> modified_at(const std::string& path);

}  // namespace muster::os
