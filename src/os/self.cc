#include "os/self.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "base/text.h"
#include "os/files.h"

namespace muster::os {

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (contains(*entry, "=")) environment.emplace(cut(*entry, '='));
  }
  return environment;
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

Instant now() {
  return {std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch())};
}

Duration since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000);
}

std::uint32_t own_umask() {
  const mode_t mask = umask(077);
  umask(mask);
  return mask;
}

Result<std::string> working_directory() {
  char* name = get_current_dir_name();
  if (name == nullptr) {
    Error error = system_error("cannot find the working directory");
    error.remedy = "change to one that exists";
    return fail(error);
  }
  std::string path = name;
  std::free(name);
  return path;
}

std::string installed_file(std::string_view name) {
  static const std::string kProgram = read_link("/proc/self/exe");
  return fmt::format("{}/{}", folder_of(kProgram), name);
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) std::abort();  // A guessable key is worse than none.
  return bytes;
}

std::uint64_t random_number() { return stable_hash(random_bytes(sizeof(std::uint64_t))); }

std::string random_hex(std::size_t digits) {
  std::string hex = random_bytes(digits);
  for (char& digit : hex) std::to_chars(&digit, &digit + 1, digit & 0xF, 16);
  return hex;
}

void prepare_standard_streams() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) std::abort();
  }
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace muster::os
