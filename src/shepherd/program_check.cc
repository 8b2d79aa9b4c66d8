#include "shepherd/program_check.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "os/command.h"
#include "os/files.h"
#include "shepherd/container/entry.h"

namespace muster::shepherd {
namespace {

using verdict::Cause;
using verdict::HostProblem;
using CheckedProgram = tl::expected<FoundProgram, HostProblem>;

constexpr Duration kLoaderLimit = 10min;  // The roll call's own timeout is shorter.

tl::unexpected<HostProblem> problem(HostProblem what) { return tl::unexpected(std::move(what)); }

std::string within(const std::string& directory, std::string_view path) {
  if (path.starts_with("./")) path.remove_prefix(2);
  return path.starts_with('/') ? std::string(path) : fmt::format("{}/{}", directory, path);
}

bool is_mount_failure(int error) { return error == ESTALE || error == EIO || error == ENOTCONN; }

/// Without a #! line, the shell would be given the script.
std::optional<HostProblem> lacks_interpreter(const std::string& name, const std::string& path) {
  constexpr auto kLanguages = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{".py", "python"}, {".R", "Rscript"}, {".jl", "julia"}, {".pl", "perl"}});
  for (const auto& [suffix, interpreter] : kLanguages) {
    if (!name.ends_with(suffix)) continue;
    const auto file = os::open_file(path, O_RDONLY | O_NONBLOCK);
    if (!file || read_at(*file, 0, 2) == "#!" || read_at(*file, 0, SELFMAG) == ELFMAG) break;
    return HostProblem{Cause::kMissingProgram, fmt::format("{} is a script with no #! line", name),
                       "", fmt::format("put {} in front of it", interpreter)};
  }
  return std::nullopt;
}

HostProblem why_not_runnable(const std::string& name, const std::string& directory) {
  const std::string path = within(directory, name);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) {
      return {Cause::kMissingProgram, fmt::format("{} is a directory, not a program", name)};
    }
    return {Cause::kMissingProgram, fmt::format("{} is not executable", name), "",
            fmt::format("run chmod +x {}", shell_quote(path))};
  }
  if (const int error = errno; error != ENOENT && contains(name, "/")) {
    return {is_mount_failure(error) ? Cause::kFilesystem : Cause::kMissingProgram,
            fmt::format("{} cannot be reached ({})", name, std::strerror(error)), name};
  }
  return {
      Cause::kMissingProgram,
      fmt::format(fmt::runtime(contains(name, "/") ? "{} does not exist" : "{} is not on the PATH"),
                  name),
      name};
}

template <class Header>
Header header_at(const os::Fd& file, std::uint64_t offset) {
  Header header{};
  read_at(file, offset, sizeof header).copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

/// Empty for a static program, and for anything but 64-bit ELF.
std::string dynamic_loader_of(const os::Fd& file) {
  const auto elf = header_at<Elf64_Ehdr>(file, 0);
  if (std::memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 || elf.e_ident[EI_CLASS] != ELFCLASS64) {
    return "";
  }
  for (std::uint64_t i = 0; i < elf.e_phnum; ++i) {
    const auto segment = header_at<Elf64_Phdr>(file, elf.e_phoff + i * elf.e_phentsize);
    if (segment.p_type == PT_INTERP) {
      return std::string(cut(read_at(file, segment.p_offset, PATH_MAX), '\0').first);
    }
  }
  return "";
}

/// Asks glibc's loader what it would load, as ldd does.
CheckedProgram check_libraries(const std::string& name, const std::string& path,
                               const std::string& loader, const std::string& directory,
                               Environment environment) {
  FoundProgram found{.path = path};
  // Any other loader would ignore the request, and run the program.
  if (!base_name(loader).starts_with("ld-linux") && !base_name(loader).starts_with("ld64.so")) {
    return found;
  }
  environment["LD_TRACE_LOADED_OBJECTS"] = "1";
  std::string real_path(PATH_MAX, '\0');  // $ORIGIN is where the file is, not where a link is.
  if (realpath(path.c_str(), real_path.data()) == nullptr) return found;
  real_path.resize(std::strlen(real_path.data()));
  const auto listing = os::run_command(
      {.arguments = {loader, real_path}, .environment = environment, .directory = directory},
      kLoaderLimit);
  if (!listing) return found;

  Strings missing;
  for (const std::string_view line : split(listing->output, '\n')) {
    const auto parts = words(line);
    if (parts.size() < 3 || parts[1] != "=>") continue;
    if (!line.ends_with("=> not found")) {
      found.libraries.emplace_back(parts[2]);
    } else if (std::ranges::count(missing, parts[0]) == 0) {
      missing.emplace_back(parts[0]);
    }
  }
  if (!missing.empty()) {
    return problem({Cause::kMissingLibrary,
                    fmt::format("{} needs {}, which cannot be found", name, join(missing, ", ")),
                    missing.front()});
  }
  for (std::string_view line : split(listing->errors, '\n')) {
    if (contains(line, ": version `") || contains(line, "error while loading shared libraries")) {
      if (line.starts_with(real_path)) line = trim(line.substr(real_path.size() + 1));
      return problem({Cause::kMissingLibrary, fmt::format("{} cannot be loaded: {}", name, line),
                      "",
                      "rebuild it on the hosts that run it, or load the modules that built it"});
    }
  }
  return found;
}

CheckedProgram check_interpreter(const std::string& name, std::string_view first_line,
                                 const std::string& directory, const Environment& environment) {
  if (first_line.ends_with('\r')) {
    return problem({Cause::kMissingProgram,
                    fmt::format("{} has Windows line ends, so its #! line names no program", name),
                    "", fmt::format("run sed -i 's/\\r$//' {}", shell_quote(name))});
  }
  const auto parts = words(first_line);
  if (parts.empty()) return {};
  const bool through_env = parts.size() == 2 && base_name(parts[0]) == "env" &&
                           !parts[1].starts_with('-') && !contains(parts[1], "=");
  const std::string interpreter(parts[through_env ? 1 : 0]);
  if (locate_program(interpreter, directory, environment)) return {};
  return problem(
      {Cause::kMissingProgram,
       fmt::format("{} needs the interpreter {}, which cannot be found", name, interpreter),
       interpreter});
}

}  // namespace

std::optional<std::string> locate_program(const std::string& name, const std::string& directory,
                                          const Environment& environment) {
  auto folders = split(contains(name, "/") ? "" : search_path_of(environment), ':');
  folders.emplace_back("");
  for (const std::string_view folder : folders) {
    std::string path =
        within(directory, folder.empty() ? name : fmt::format("{}/{}", folder, name));
    if (os::is_executable_file(path)) return path;
  }
  return std::nullopt;
}

CheckedProgram check_program(const std::string& name, const std::string& directory,
                             const Environment& environment) {
  if (access((directory + "/.").c_str(), X_OK) != 0) {
    const int error = errno;
    return problem({is_mount_failure(error) ? Cause::kFilesystem : Cause::kMissingProgram,
                    fmt::format("the working directory {} cannot be entered ({})", directory,
                                std::strerror(error)),
                    directory});
  }
  if (container::is_wanted(name, environment)) {
    auto unfit = container::check(name, directory, environment);
    return unfit ? CheckedProgram(problem(std::move(*unfit))) : FoundProgram{};
  }
  const auto path = locate_program(name, directory, environment);
  if (auto lack = lacks_interpreter(name, path.value_or(within(directory, name))))
    return problem(std::move(*lack));
  if (!path) return problem(why_not_runnable(name, directory));

  const auto file = os::open_file(*path, O_RDONLY);
  if (!file) return FoundProgram{.path = *path};  // A program can be executable and not readable.
  if (const std::string start = read_at(*file, 0, 256); start.starts_with("#!")) {
    return check_interpreter(name, cut(start, '\n').first.substr(2), directory, environment)
        .map([&](const FoundProgram&) { return FoundProgram{.path = *path}; });
  }
  const std::string loader = dynamic_loader_of(*file);
  if (!loader.empty() && !os::is_executable_file(loader)) {
    return problem({Cause::kMissingLibrary,
                    fmt::format("{} needs the loader {}, which does not exist", name, loader),
                    loader, "it was built for another kind of system; rebuild it for this one"});
  }
  return check_libraries(name, *path, loader, directory, environment);
}

verdict::HostProblem why_it_did_not_start(const std::string& program, const std::string& directory,
                                          const Environment& environment, const Error& error) {
  // It was muster-shepherd that did not start, and a trial of the image would hold up the loop.
  const bool is_contained = container::is_wanted(program, environment);
  const auto found = is_contained ? check_program("/bin/sh", directory, {})
                                  : check_program(program, directory, environment);
  if (!found) return found.error();
  return {verdict::Cause::kResourceLimit, error.cause, "",
          "check ulimit -u and -n there, and its memory"};
}

}  // namespace muster::shepherd
