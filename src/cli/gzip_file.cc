#include "cli/gzip_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>

#include "base/units.h"

namespace muster::cli {

Unpacked read_unpacked(const std::string& path,
                       const std::function<bool(std::string_view)>& on_block) {
  constexpr unsigned kBlockBytes = 128 * kKiB;
  gzFile file = path == "-" ? gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
                            : gzopen(path.c_str(), "rbe");
  if (file == nullptr) return Unpacked::kUnreadable;
  std::string block(kBlockBytes, '\0');
  int size = 0;
  while ((size = gzread(file, block.data(), kBlockBytes)) > 0 &&
         on_block({block.data(), static_cast<std::size_t>(size)})) {
  }
  const int reason = errno;
  int status = Z_OK;
  gzerror(file, &status);
  gzclose(file);
  errno = reason;
  if (size > 0) return Unpacked::kStopped;
  if (status == Z_OK) return Unpacked::kWhole;
  if (status == Z_ERRNO) return Unpacked::kUnreadable;
  return status == Z_BUF_ERROR ? Unpacked::kCutShort : Unpacked::kDamaged;
}

}  // namespace muster::cli
