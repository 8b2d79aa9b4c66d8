#include "cli/why/log_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "cli/gzip_file.h"
#include "os/files.h"
#include "verdict/log/decoder.h"

namespace muster::cli {
namespace {

/// Of a job's output. Its node is held, or its owner waits, while that is read.
constexpr std::uint64_t kMostBytesRead = 64 * kMiB;

Error unreadable(const std::string& name) {
  const int code = errno;
  return {.cause = std::strerror(code),
          .place = name,
          .remedy = code == EISDIR   ? "name the job's log files in it"
                    : code == EACCES ? "ask its owner for a copy"
                                     : "give the path of a job's log, a job id, or - for stdin"};
}

Error not_text(const std::string& name, std::string_view format) {
  return {.cause = fmt::format("this is {}, not a text log", format),
          .place = name,
          .remedy = format.starts_with("compressed") || format.ends_with("archive")
                        ? "only gzip is read directly, so unpack it into muster why -"
                        : "give the file that holds the job's stdout or stderr"};
}

}  // namespace

Result<void> read_log(const std::string& path, verdict::log::Diagnosis& diagnosis, Strings& notes) {
  const std::string name = path == "-" ? "stdin" : path;
  diagnosis.begin_file(name);
  bool is_empty = true;
  bool only_zeros = true;
  std::optional<std::string> format;
  const Unpacked end = read_unpacked(path, [&](std::string_view block) {
    if (std::exchange(is_empty, false)) format = verdict::log::binary_format(block);
    if (format) return false;
    only_zeros = only_zeros && block.find_first_not_of('\0') == std::string_view::npos;
    diagnosis.feed(block);
    return true;
  });
  if (end == Unpacked::kUnreadable) return fail(unreadable(name));
  if (format) return fail(not_text(name, *format));
  if (end == Unpacked::kDamaged || (end == Unpacked::kCutShort && is_empty)) {
    return fail(
        {.cause = "the gzip data is damaged", .place = name, .remedy = "copy the file again"});
  }
  if (only_zeros && !is_empty) return fail(not_text(name, "nothing but zero bytes"));
  if (end == Unpacked::kCutShort)
    notes.push_back(name + " is cut short, so its end could not be read");
  diagnosis.end_file();
  return {};
}

bool read_job_output(const std::string& path, std::uint64_t start,
                     verdict::log::Diagnosis& diagnosis) {
  const auto file = os::open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (!file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return true;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  // A file that is smaller than it was has been written anew.
  start = std::max(start <= size ? start : 0, size - std::min(size, kMostBytesRead));
  const bool counts_lines = start <= kMostBytesRead;
  std::uint64_t at = counts_lines ? 0 : start;
  std::string block;
  const auto read_until = [&](std::uint64_t end) {
    block = os::read_at(*file, at, std::min<std::uint64_t>(end - at, kMiB));
    at += block.size();
    return !block.empty();
  };
  std::uint64_t line = 1;
  while (read_until(start)) line += static_cast<std::uint64_t>(std::ranges::count(block, '\n'));
  diagnosis.begin_file(path, line);
  while (read_until(size)) diagnosis.feed(block);
  diagnosis.end_file();
  return counts_lines;
}

void drop_line_numbers(verdict::Verdict& verdict) {
  for (verdict::Evidence& item : verdict.evidence)
    item = {fmt::format("{}: {}", item.file, item.text)};
}

}  // namespace muster::cli
