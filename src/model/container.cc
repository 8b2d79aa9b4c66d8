#include "model/container.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "os/files.h"
#include "os/self.h"

namespace muster::model {
namespace {

bool is_uri(std::string_view image) {
  constexpr auto kArchives = std::to_array<std::string_view>(
      {"docker-archive:", "docker-daemon:", "oci-archive:", "oci:"});
  return !image.starts_with('/') && (contains(image, "://") || starts_with_any(image, kArchives));
}

Result<std::string> from_here(std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  // A shell leaves the tilde alone after "=", and in a script's directives.
  if (path.starts_with("~/"))
    return fmt::format("{}{}", value_of(os::own_environment(), "HOME"), path.substr(1));
  if (path.starts_with("./")) path.remove_prefix(2);
  return os::working_directory().map([&](const std::string& here) {
    return path == "." ? here : fmt::format("{}/{}", here, path);
  });
}

}  // namespace

void forget_container(Environment& environment) {
  std::erase_if(environment,
                [](const auto& one) { return one.first.starts_with(kContainerImage); });
}

Result<std::string> parse_image(std::string_view text) {
  if (trim(text).empty())
    return fail({.cause = "no image was named", .remedy = "name a file such as solver.sif"});
  if (text == "none") return "";
  return is_uri(text) ? std::string(text) : from_here(text);
}

Result<std::string> parse_pyxis_image(std::string_view text) {
  const bool is_path = text.starts_with('/') || text.starts_with('.') || text.starts_with('~') ||
                       text.ends_with(".sif") || text.ends_with(".sqsh");
  if (is_path || trim(text).empty() || text == "none" || os::exists(std::string(text)))
    return parse_image(text);
  std::string name(text);
  if (const std::size_t mark = name.find('#'); mark != std::string::npos) {
    name[mark] = '/';
    // Apptainer has its own way to log in to a registry.
    if (const std::size_t user = name.rfind('@', mark); user != std::string::npos)
      name.replace(0, user + 1, "");
  }
  return is_uri(name) ? name : "docker://" + name;
}

Result<std::string> parse_mounts(std::string_view text) {
  Strings mounts;
  for (const std::string_view mount : split(text, ',')) {
    if (trim(mount).empty()) continue;
    const auto parts = split(trim(mount), ':');
    auto from = from_here(parts[0]);
    if (!from) return from;
    const std::string to(parts.size() > 1 ? parts[1] : *from);
    if (parts.size() > 3 || parts[0].empty() || !to.starts_with('/')) {
      return fail({.cause = fmt::format("'{}' is not a mount", mount),
                   .remedy = "write it like /data, /data:/mnt or /data:/mnt:ro"});
    }
    const bool is_read_only =
        parts.size() == 3 && std::ranges::count(split(parts[2], '+'), "ro") != 0;
    mounts.push_back(fmt::format("{}:{}{}", *from, to, is_read_only ? ":ro" : ""));
  }
  return join(mounts, ",");
}

bool is_container_runtime(std::string_view program) {
  return base_name(program) == "apptainer" || base_name(program) == "singularity";
}

Result<std::string> find_container_runtime(const Environment& environment) {
  for (const char* name : {"apptainer", "singularity"}) {
    if (auto path = os::find_program(name, search_path_of(environment))) return *path;
  }
  return fail({.cause = "neither apptainer nor singularity is on the PATH",
               .remedy = "load the module that has it, or ask the site to install Apptainer"});
}

Result<void> check_image(const std::string& image) {
  if (is_uri(image) || access(image.c_str(), R_OK) == 0) return {};
  const int error = errno;
  return fail({.cause = error == ENOENT ? fmt::format("the image {} does not exist", image)
                                        : fmt::format("the image {} cannot be read ({})", image,
                                                      std::strerror(error)),
               .remedy = "check the spelling, and keep the image where every host can read it"});
}

std::string launcher_in(std::string_view script) {
  constexpr auto kLaunchers =
      std::to_array<std::string_view>({"srun", "mpirun", "mpiexec", "pbsdsh", "sbcast"});
  for (const std::string_view line : split(script, '\n')) {
    std::string plain(line);
    std::ranges::replace_if(
        plain,
        [](char c) {
          return contains(";&|()`\"'=", {&c, 1});
        },
        ' ');
    std::string_view before;
    for (const std::string_view word : words(plain)) {
      if (word.starts_with('#')) break;
      if (std::ranges::count(kLaunchers, word) != 0) return std::string(word);
      if (base_name(before) == "muster" && (word == "run" || word == "farm" || word == "check"))
        return fmt::format("muster {}", word);
      before = word;
    }
  }
  return "";
}

}  // namespace muster::model
