#include "cli/why/log_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "base/units.h"
#include "verdict/log/decoder.h"

namespace muster::cli {
namespace {

constexpr unsigned kBlockBytes = 128 * kKiB;

Error unreadable(const std::string& name) {
  const int code = errno;
  return {.cause = std::strerror(code),
          .place = name,
          .remedy = code == EISDIR ? "name the job's log files in it"
                    : code == EACCES
                        ? "ask its owner for a copy"
                        : "give the path of a job's log, a Slurm job id, or - for stdin"};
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
  // zlib passes through whatever is not gzip.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(
      path == "-" ? gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
                  : gzopen(path.c_str(), "rbe"),
      &gzclose);
  if (!file) return fail(unreadable(name));

  diagnosis.begin_file(name);
  std::string block(kBlockBytes, '\0');
  bool is_empty = true;
  bool only_zeros = true;
  for (int size = 0; (size = gzread(file.get(), block.data(), kBlockBytes)) > 0; is_empty = false) {
    const std::string_view bytes(block.data(), static_cast<std::size_t>(size));
    if (const auto format = is_empty ? verdict::log::binary_format(bytes) : std::nullopt) {
      return fail(not_text(name, *format));
    }
    only_zeros = only_zeros && bytes.find_first_not_of('\0') == std::string_view::npos;
    diagnosis.feed(bytes);
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) return fail(unreadable(name));
  if (status != Z_OK && (is_empty || status != Z_BUF_ERROR)) {
    return fail(
        {.cause = "the gzip data is damaged", .place = name, .remedy = "copy the file again"});
  }
  if (only_zeros && !is_empty) return fail(not_text(name, "nothing but zero bytes"));
  if (status == Z_BUF_ERROR) notes.push_back(name + " is cut short, so its end could not be read");
  diagnosis.end_file();
  return {};
}

}  // namespace muster::cli
