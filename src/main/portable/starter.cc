// In the tarball, a copy of this stands in for each program. It starts the real one on the host's
// own glibc if that is new enough, and otherwise on the one that the tarball carries. The host's
// is better where it will do, for its modules that look up users and hosts were built against it.
//
//   NAME             this starter
//   NAME.real        the program
//   ld.so            the carried loader
//   glibc/           its libraries, and `version`, a link that points at their version number
//   on-host/NAME     a link to NAME.real
//   on-carried/NAME  a link to ld.so
//
// Through those links the process keeps its name, and /proc/self/exe stays beside the starters.
// This file must ask for nothing that an old glibc lacks; tools/package/tarball.py checks.
#include <gnu/libc-version.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kCannotStart = 127;

char* path_in(const char* folder, const char* before, const char* name, const char* after = "") {
  char* path = nullptr;
  if (asprintf(&path, "%s/%s%s%s", folder, before, name, after) < 0) _exit(kCannotStart);
  return path;
}

int cannot(const char* verb, const char* path) {
  dprintf(STDERR_FILENO, "muster: cannot %s %s: %s; unpack the tarball again, with its links\n",
          verb, path, std::strerror(errno));
  return kCannotStart;
}

}  // namespace

int main(int argc, char** argv) {
  char folder[PATH_MAX] = {};
  if (argc < 1 || readlink("/proc/self/exe", folder, sizeof folder - 1) <= 0) {
    dprintf(STDERR_FILENO, "muster: cannot find its own folder; is /proc mounted?\n");
    return kCannotStart;
  }
  char* name = std::strrchr(folder, '/');
  *name++ = '\0';

  char carried[NAME_MAX] = {};
  const char* version = path_in(folder, "glibc/", "version");
  if (readlink(version, carried, sizeof carried - 1) <= 0) return cannot("read", version);
  if (strverscmp(gnu_get_libc_version(), carried) >= 0) {
    const char* program = path_in(folder, "on-host/", name);
    execv(program, argv);
    return cannot("start", program);
  }

  // Options, and not variables, so that nothing of this reaches the user's programs.
  const char* const first[] = {argv[0],   "--library-path", path_in(folder, "", "glibc"),
                               "--argv0", argv[0],          path_in(folder, "", name, ".real")};
  const std::size_t rest_bytes = static_cast<std::size_t>(argc) * sizeof *argv;
  auto* line = static_cast<char**>(std::malloc(sizeof first + rest_bytes));
  if (line == nullptr) return kCannotStart;
  std::memcpy(line, first, sizeof first);
  std::memcpy(line + sizeof first / sizeof *first, argv + 1, rest_bytes);
  const char* loader = path_in(folder, "on-carried/", name);
  execv(loader, line);
  return cannot("start", loader);
}

// The C runtime's start file calls this, and glibc's own would bind us to version 2.34. The loader
// has already set libc up, and we have no constructors.
extern "C" int __libc_start_main(int (*program)(int, char**), int argc, char** argv) {
  _exit(program(argc, argv));
}
