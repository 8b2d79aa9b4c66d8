#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <ftw.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace muster::os {

namespace {

Result<void> sync_file(const std::string& path) {
  return open_file(path, O_RDONLY).and_then([&](const Fd& file) -> Result<void> {
    if (fsync(file.get()) == 0 || errno == EINVAL) return {};
    return fail(system_error("cannot write " + path));
  });
}

}  // namespace

Result<void> rename_file(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0) return {};
  return fail(system_error("cannot write " + to));
}

Result<Fd> open_file(const std::string& path, int flags, mode_t mode) {
  const char* verb = (flags & O_ACCMODE) == O_RDONLY ? "read" : "write";
  const std::string action = fmt::format("cannot {} {}", verb, path);
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return fail(system_error(action));
  return file;
}

Result<std::string> read_file(const std::string& path, std::size_t max_bytes) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file.error());
  std::string bytes;
  do {
    if (bytes.size() > max_bytes) {
      return fail({.cause = fmt::format("{} is larger than the limit of {}", path,
                                        format_bytes(max_bytes))});
    }
    errno = 0;
  } while (read_some(file->get(), bytes) == ReadStatus::kData);
  if (errno != 0) return fail(system_error("cannot read " + path));
  return bytes;
}

std::string read_or_empty(const std::string& path) { return read_file(path).value_or(""); }

std::string read_tail(const std::string& path, std::size_t bytes) {
  const auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (!file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  const auto size = static_cast<std::size_t>(status.st_size);
  const std::size_t wanted = std::min(bytes, size);
  return read_at(*file, size - wanted, wanted);
}

Result<void> write_file(const std::string& path, std::string_view bytes) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file) return fail(file.error());
  if (!write_all(file->get(), bytes)) return fail(system_error("cannot write " + path));
  return {};
}

Result<void> write_new_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (!file) return fail(file.error());
  if (fchmod(file->get(), mode) == 0 && write_all(file->get(), bytes)) return {};
  const Error error = system_error("cannot write " + path);
  unlink(path.c_str());
  return fail(error);
}

Result<void> replace_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  return write_new_file(draft, bytes, mode).and_then([&] { return rename_file(draft, path); });
}

Result<void> replace_file_durably(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  return write_new_file(draft, bytes, mode).and_then([&] { return install_file(draft, path); });
}

Result<void> install_file(const std::string& draft, const std::string& path) {
  return sync_file(draft).and_then([&] { return rename_file(draft, path); }).and_then([&] {
    return sync_file(path.substr(0, path.size() - base_name(path).size()) + ".");
  });
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Strings list_directory(const std::string& path) {
  Strings names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  return length < 0 ? "" : std::string(target.data(), static_cast<std::size_t>(length));
}

Result<std::string> make_private_directory(const std::string& prefix) {
  std::string path = prefix + "XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return fail(system_error("cannot create " + path));
  return path;
}

Result<void> claim_directory(const std::string& path) {
  constexpr int kMostTries = 1000;
  if (mkdir(path.c_str(), 0700) == 0) return {};
  if (errno != EEXIST) return fail(system_error("cannot create " + path));
  const auto draft = make_private_directory(path + ".");
  if (!draft) return fail(draft.error());
  // Its owner may be removing and making it all the while.
  for (int tries = 0; tries < kMostTries && (tries == 0 || errno == ENOENT || errno == EEXIST);
       ++tries) {
    const unsigned how = tries % 2 == 0 ? RENAME_EXCHANGE : RENAME_NOREPLACE;
    if (renameat2(AT_FDCWD, draft->c_str(), AT_FDCWD, path.c_str(), how) == 0) return {};
  }
  const Error error = system_error("cannot create " + path);
  rmdir(draft->c_str());
  return fail(error);
}

Result<void> make_directories(const std::string& path, mode_t mode) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (access(folder.c_str(), F_OK) == 0) continue;
    if (mkdir(folder.c_str(), mode) == 0) {
      chmod(folder.c_str(), mode);
    } else if (errno != EEXIST) {
      return fail(system_error("cannot create " + folder));
    }
  }
  return {};
}

Result<Fd> lock_file(const std::string& path) {
  auto file = open_file(path, O_RDWR | O_CREAT, 0600);
  if (!file || flock(file->get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) return Fd();
  return fail({.cause = fmt::format("another process holds {}", path)});
}

void remove_tree(const std::string& path) {
  constexpr int kMaxOpenDirectories = 16;
  const auto remove_one = [](const char* name, const struct stat*, int, FTW*) {
    std::remove(name);
    return 0;
  };
  nftw(path.c_str(), remove_one, kMaxOpenDirectories, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool is_executable_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> find_program(const std::string& name, std::string_view search_path) {
  if (contains(name, "/")) return is_executable_file(name) ? std::optional(name) : std::nullopt;
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (is_executable_file(path)) return path;
  }
  return std::nullopt;
}

void touch(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

std::optional<Instant> modified_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Instant{std::chrono::seconds(status.st_mtim.tv_sec) +
                 Duration(status.st_mtim.tv_nsec / 1'000'000)};
}

}  // namespace muster::os
