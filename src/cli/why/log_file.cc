#include "cli/why/log_file.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "cli/gzip_file.h"
#include "verdict/log/decoder.h"

namespace muster::cli {
namespace {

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

}  // namespace muster::cli
