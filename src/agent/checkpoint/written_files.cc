#include "agent/checkpoint/written_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "os/files.h"
#include "os/process_table.h"

namespace muster::agent::checkpoint {
namespace {

bool is_among(const struct stat& file, const Strings& paths) {
  return std::ranges::any_of(paths, [&](const std::string& path) {
    struct stat other {};
    return stat(path.c_str(), &other) == 0 && other.st_dev == file.st_dev &&
           other.st_ino == file.st_ino;
  });
}

int open_flags(pid_t pid, const std::string& fd) {
  const std::string info = os::proc_file(pid, "fdinfo/" + fd);
  return parse_integer<int>(os::word_after(info, "flags:"), 8).value_or(O_RDONLY);
}

/// Of a large file only the two ends are read, where its headers and indexes are.
std::uint64_t hash_of(const os::Fd& file, std::uint64_t size) {
  constexpr std::uint64_t kEachEnd = 16 * kMiB;
  const std::uint64_t head = std::min(size, kEachEnd);
  const std::uint64_t tail = std::min(size - head, kEachEnd);
  return stable_hash(os::read_at(file, size - tail, tail), stable_hash(os::read_at(file, 0, head)));
}

/// Copies all of `from` after `offset` to where `to` stands, and waits for the disk.
bool copy_rest(const os::Fd& from, off_t offset, const os::Fd& to) {
  ssize_t copied = 0;
  while ((copied = sendfile(to.get(), from.get(), &offset, 64 * kMiB)) > 0) {
  }
  return copied == 0 && fsync(to.get()) == 0;
}

}  // namespace

Result<WrittenFiles> flush_written_files(const std::vector<pid_t>& processes, const Order& order) {
  std::map<std::string, WrittenFile> found;
  for (const pid_t pid : processes) {
    for (const std::string& fd : os::list_directory(fmt::format("/proc/{}/fd", pid))) {
      const std::string link = fmt::format("/proc/{}/fd/{}", pid, fd);
      const std::string path = os::read_link(link);
      const int flags = open_flags(pid, fd);
      struct stat status {};
      if ((flags & O_ACCMODE) == O_RDONLY || stat(link.c_str(), &status) != 0 ||
          !S_ISREG(status.st_mode) || status.st_nlink == 0 || path.starts_with("/proc/") ||
          is_among(status, order.shared_outputs))
        continue;
      const auto [entry, is_new] = found.try_emplace(
          path, WrittenFile{path, status.st_ino, static_cast<std::uint64_t>(status.st_size)});
      if ((flags & O_APPEND) != 0 && !is_among(status, order.own_outputs))
        entry->second.may_be_shared = true;
      if ((flags & O_APPEND) == 0 && !entry->second.hash && !is_among(status, order.own_outputs)) {
        if (const auto file = os::open_file(link, O_RDONLY))
          entry->second.hash = hash_of(*file, entry->second.size);
      }
      if (!is_new) continue;
      if (const auto file = os::open_file(link, O_WRONLY); file && fsync(file->get()) != 0)
        return fail(system_error("cannot write " + path));
    }
  }
  WrittenFiles files;
  for (auto& [path, file] : found) files.push_back(std::move(file));
  return files;
}

Result<void> Rewind::cut_back(const WrittenFiles& files) {
  for (const WrittenFile& written : files) {
    const auto size = static_cast<off_t>(written.size);
    const auto file = os::open_file(written.path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status {};
    if (!file || fstat(file->get(), &status) != 0 || status.st_ino != written.inode) continue;
    if (written.hash && hash_of(*file, written.size) != written.hash)
      return fail({.cause = written.path + " has been changed in place since the checkpoint"});
    if (status.st_size <= size) continue;
    const auto end =
        os::open_file(end_of(written), O_WRONLY | O_CREAT | O_EXCL, status.st_mode & 0666);
    if (!end) return fail(end.error());
    if (!copy_rest(*file, size, *end) || ftruncate(file->get(), size) != 0) {
      const Error error = system_error("cannot cut back " + written.path);
      unlink(end_of(written).c_str());
      return fail(error);
    }
    cut_.push_back(written);
  }
  return {};
}

void Rewind::undo() {
  for (const WrittenFile& written : std::exchange(cut_, {})) {
    const auto end = os::open_file(end_of(written), O_RDONLY);
    const auto file = os::open_file(written.path, O_WRONLY | O_NOFOLLOW);
    if (end && file && lseek(file->get(), 0, SEEK_END) >= 0 && copy_rest(*end, 0, *file))
      unlink(end_of(written).c_str());
  }
}

Strings Rewind::commit() {
  Strings kept;
  for (const WrittenFile& written : std::exchange(cut_, {})) {
    if (written.may_be_shared) {
      kept.push_back(end_of(written));
    } else {
      unlink(end_of(written).c_str());
    }
  }
  return kept;
}

}  // namespace muster::agent::checkpoint
