#include "os/fresh_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "os/files.h"

namespace muster::os {
namespace {

constexpr std::size_t kMostLookedAt = 20'000;
constexpr std::size_t kMostFreshFiles = 6;
constexpr std::size_t kFreshTailBytes = 32 * kKiB;
constexpr Duration kFreshFor = 1s;
constexpr Duration kClockTick = 20ms;  // The clock that stamps files lags by up to so much.

struct Written {
  std::string path;
  Instant at;
  bool is_own = false;
};

/// Adds what was written in `folder` since the start, and gives the folders in it.
Strings add_written(const std::string& folder, const FileSearch& search, std::size_t& budget,
                    std::vector<Written>& written) {
  Strings folders;
  for (const std::string& name : list_directory(folder)) {
    if (budget == 0) break;
    --budget;
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat status {};
    if (name.starts_with('.') || lstat(path.c_str(), &status) != 0 || status.st_uid != geteuid())
      continue;
    const Instant at{std::chrono::seconds(status.st_mtim.tv_sec) +
                     Duration(status.st_mtim.tv_nsec / 1'000'000)};
    if (S_ISDIR(status.st_mode)) folders.push_back(path);
    if (S_ISREG(status.st_mode) && at + kClockTick >= search.started) written.push_back({path, at});
  }
  return folders;
}

bool has_number(std::string_view path, std::uint64_t number) {
  std::string digits(path);
  std::ranges::replace_if(
      digits, [](char c) { return c < '0' || c > '9'; }, ' ');
  return std::ranges::any_of(words(digits), [&](std::string_view word) {
    return parse_integer<std::uint64_t>(word) == number;
  });
}

/// The names of files that a command may hold, without their folders.
std::set<std::string, std::less<>> names_in(std::string command) {
  std::ranges::replace_if(
      command,
      [](char c) {
        return contains("<>|&;()=\"'", {&c, 1});
      },
      ' ');
  std::set<std::string, std::less<>> names;
  for (const std::string_view word : words(command)) names.emplace(base_name(word));
  return names;
}

/// The ones that may be the program's: its own first, and then the newest.
std::vector<Written> choose(std::vector<Written> written, const FileSearch& search) {
  std::map<std::string, int> alike;
  for (const Written& file : written) ++alike[mask_numbers(file.path)];
  for (const std::string& path : search.passed_over) alike[mask_numbers(path)] = 0;
  const auto names = names_in(search.command);
  std::vector<Written> chosen;
  for (const std::string& path : search.open_files) {
    const Instant at = modified_at(path).value_or(Instant{});
    if (at + kClockTick >= search.started) chosen.push_back({path, at, true});
  }
  for (Written& file : written) {
    const std::string_view name = std::string_view(file.path).substr(search.folder.size() + 1);
    const int count = alike.at(mask_numbers(file.path));
    const bool has_own_number = std::ranges::any_of(
        search.own_numbers, [&](auto number) { return has_number(name, number); });
    const bool is_likely =
        file.at + kFreshFor >= search.ended && (count == 1 || (count > 1 && has_own_number));
    if (std::ranges::count(search.open_files, file.path) +
            std::ranges::count(search.passed_over, file.path) !=
        0)
      continue;
    file.is_own = names.contains(base_name(name)) &&
                  (name == base_name(name) || names.contains(folder_of(name)) ||
                   contains(search.command, name));
    if (file.is_own || is_likely) chosen.push_back(std::move(file));
  }
  std::ranges::sort(chosen, std::greater(),
                    [](const Written& file) { return std::pair(file.is_own, file.at); });
  return chosen;
}

/// A script's messages have not been printed.
bool is_output(std::string_view path, std::string_view tail) {
  constexpr auto kOfScripts = std::to_array<std::string_view>({"sh", "py", "pl", "R", "jl", "m"});
  return !trim(tail).empty() && !contains(tail, {"\0", 1}) && !tail.starts_with("#!") &&
         std::ranges::count(kOfScripts, path.substr(path.rfind('.') + 1)) == 0;
}

}  // namespace

std::vector<FreshFile> find_fresh_files(const FileSearch& search) {
  std::vector<Written> written;
  std::size_t budget = kMostLookedAt;
  for (const std::string& inner : add_written(search.folder, search, budget, written))
    add_written(inner, search, budget, written);
  std::vector<Written> chosen = choose(std::move(written), search);
  chosen.resize(std::min(chosen.size(), 8 * kMostFreshFiles));

  std::vector<FreshFile> files;
  for (auto& [path, at, is_own] : chosen) {
    std::string tail = read_tail(path, kFreshTailBytes);
    if (!is_output(path, tail)) continue;
    if (path.starts_with(search.folder + "/")) path.erase(0, search.folder.size() + 1);
    files.push_back({std::move(path), std::move(tail), is_own});
    if (files.size() == kMostFreshFiles) break;
  }
  return files;
}

Strings files_open_for_writing(pid_t pid) {
  constexpr std::size_t kMostOpen = 16;
  const std::string folder = fmt::format("/proc/{}/fd/", pid);
  Strings paths;
  for (const std::string& name : list_directory(folder)) {
    // The link's own mode shows how the file was opened.
    struct stat link {};
    if (lstat((folder + name).c_str(), &link) != 0 || (link.st_mode & S_IWUSR) == 0) continue;
    std::string path = read_link(folder + name);
    if (path.starts_with('/') && !path.starts_with("/dev/") && paths.size() < kMostOpen)
      paths.push_back(std::move(path));
  }
  drop_repeats(paths);
  return paths;
}

}  // namespace muster::os
