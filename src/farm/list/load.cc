#include "farm/list/load.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/command.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::farm {
namespace {

/// These leave room for comments and for rows of many values. They are to stop an endless stream.
constexpr std::size_t kMostLines = 2 * kMaxTasks;
constexpr std::size_t kMostLineBytes = 16 * kMiB;

/// Unlike os::read_file, it never holds two copies of a file. It stops at the first NUL byte,
/// which the parser then refuses with its line.
Result<std::string> read_list(const std::string& path, const std::string& name) {
  const auto file = path == "-" ? os::Fd() : os::open_file(path, O_RDONLY);
  if (!file) return fail(file.error());
  const int fd = *file ? file->get() : STDIN_FILENO;
  struct stat status {};
  const auto size = static_cast<std::size_t>(fstat(fd, &status) == 0 ? status.st_size : 0);
  std::string bytes;
  std::size_t line_start = 0;
  std::size_t lines = 0;
  for (std::string piece; errno = 0, os::read_some(fd, piece) == os::ReadStatus::kData;
       piece.clear()) {
    if (std::max(size, bytes.size() + piece.size()) > kMaxListBytes)
      return fail({.cause = fmt::format("{} is larger than the limit of {}", name,
                                        format_bytes(kMaxListBytes))});
    if (const std::size_t end = piece.find_last_of("\r\n"); end != std::string::npos)
      line_start = bytes.size() + end;
    lines += static_cast<std::size_t>(std::ranges::count(piece, '\n'));
    bytes += piece;
    const bool is_binary = contains(piece, std::string(1, '\0')) && !utf16_byte_order(bytes);
    if (is_binary) return bytes;
    if (bytes.size() - line_start > kMostLineBytes) {
      return fail(
          {fmt::format("this line is longer than the limit of {}", format_bytes(kMostLineBytes)),
           fmt::format("{}:{}", name, lines + 1), "put the long part in a file of its own"});
    }
    if (lines > kMostLines)
      return fail(
          {.cause = fmt::format("{} has more lines than the limit of {}", name, kMostLines)});
    bytes.reserve(size);
  }
  if (errno != 0) return fail(system_error("cannot read " + name));
  return bytes;
}

Result<Table> matching_files(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE, nullptr, &found);
  Strings paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (paths.empty()) return fail({.cause = fmt::format("no file matches '{}'", pattern)});
  for (std::string& path : paths) {
    if (path.starts_with('-')) path.insert(0, "./");  // The command would take it for an option.
  }
  return Table::of_values(paths, "--files");
}

Result<Table> load_table(const Source& source) {
  if (source.kind == Source::Kind::kRange) return Table::of_range(source.name);
  if (source.kind == Source::Kind::kFiles) return matching_files(source.name);
  const std::string name = source.name == "-" ? "stdin" : source.name;
  auto saved = read_list(source.name, name);
  if (!saved) return fail(saved.error());
  return (source.kind == Source::Kind::kCsv ? Table::of_csv : Table::of_lines)(std::move(*saved),
                                                                               name);
}

/// Every task of a template has the same script, so one look at it can spare them all a failure.
Result<void> check_syntax(const Strings& arguments, const std::string& line) {
  const auto checked =
      os::run_command({.arguments = {arguments[0], "-n", "-c", arguments[2]}}, 1min);
  if (!checked || checked->status.ok()) return {};
  const std::string_view said = cut(checked->errors, '\n').first;
  const std::size_t start = said.find("line ");
  return fail({.cause = fmt::format("the shell cannot read this: {}",
                                    said.substr(start == std::string_view::npos ? 0 : start)),
               .place = fmt::format("in '{}'", line)});
}

}  // namespace

Result<TaskList> load_tasks(const Source& source, const NeedOptions& need_options) {
  auto table = load_table(source);
  if (!table) return fail(table.error());
  // People write their lines for bash, and dash would read `&>` as something else without a word.
  Shell shell = Shell::of(os::is_executable_file("/bin/bash") ? "/bin/bash" : "/bin/sh",
                          os::own_environment());
  if (source.kind == Source::Kind::kCommands) {
    return TaskList::of_commands(std::move(*table), need_options, std::move(shell));
  }
  auto tasks = TaskList::of_template(source.command, std::move(*table), need_options, shell);
  if (!tasks || tasks->size() == 0 || source.command.size() != 1) return tasks;
  const Strings first = tasks->command_of({}).arguments;
  if (first.size() == 3 && first[0] == shell.path && first[1] == "-c") {
    if (const auto sound = check_syntax(first, source.command[0]); !sound)
      return fail(sound.error());
  }
  return tasks;
}

}  // namespace muster::farm
