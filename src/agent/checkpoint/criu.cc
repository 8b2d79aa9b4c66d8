#include "agent/checkpoint/criu.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "os/command.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::agent::checkpoint {
namespace {

constexpr Duration kCheckLimit = 1min;
constexpr Duration kCriuLimit = 24h;

Result<void> run_criu(Strings arguments, const std::string& image, Environment environment) {
  // LD_PRELOAD cannot hold a path with a space, so it names our descriptor.
  const auto shim = os::open_file(os::installed_file("libmuster-criu.so"), O_RDONLY);
  if (!shim) return fail(shim.error());
  environment["LD_PRELOAD"] = fmt::format("/proc/{}/fd/{}", getpid(), shim->get());
  environment["PATH"] = kSystemPath;
  // The processes take CRIU's cgroup and CPUs, which are those of the present attempt.
  arguments.insert(arguments.begin(),
                   {"criu", "--no-default-config", "-v1", "--images-dir", image,
                    "--manage-cgroups=ignore", "--cpu-cap=fpu,ins", "--file-locks"});
  const auto ran =
      os::run_command({.arguments = std::move(arguments), .environment = environment}, kCriuLimit);
  if (!ran) return fail(ran.error());
  if (ran->status.ok()) return {};
  const std::string log = ran->errors + ran->output;
  static_cast<void>(os::write_file(std::string(folder_of(image)) + "/criu.log", log));
  const std::string why = explain_failure(log);
  return fail({.cause = why.empty() ? "CRIU " + ran->status.text() : why});
}

/// CRIU begins by trying the kernel's features, and logs as errors those that a user may not use.
bool is_from_probe(std::string_view line) {
  if (contains(line, "criu/net.c")) return contains(line, "Unexpected error");
  return contains(line, "criu/util.c") &&
         (contains(line, "exited, status=") || contains(line, "execvp(") ||
          contains(line, "RLIMIT_NOFILE for self"));
}

}  // namespace

std::optional<std::string> check_node() {
  if (geteuid() != 0) return std::nullopt;  // `criu check` is only for root.
  for (const char* setting :
       {"/proc/sys/user/max_user_namespaces", "/proc/sys/kernel/unprivileged_userns_clone"}) {
    if (trim(os::read_or_empty(setting)) == "0") return std::nullopt;
  }
  const auto checked = os::run_command(
      {.arguments = {"criu", "check"}, .environment = {{"PATH", kSystemPath}}}, kCheckLimit);
  if (!checked || !checked->status.ok()) return std::nullopt;
  return instruction_set_in(os::read_or_empty("/proc/cpuinfo"));
}

std::string instruction_set_in(std::string_view cpuinfo) {
  // The other flags of x86 change with the kernel and the microcode.
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"sse",    "ssse", "avx",    "amx",   "fma",    "bmi",     "xsave", "f16c",
       "aes",    "vaes", "sha_ni", "gfni",  "pclmul", "vpclmul", "adx",   "movbe",
       "popcnt", "abm",  "rtm",    "ospke", "mpx",    "xop"});
  std::set<std::string> features;
  for (const std::string_view line : split(cpuinfo, '\n')) {
    const auto [key, value] = cut(line, ':');
    if (trim(key) != "flags" && trim(key) != "Features") continue;
    for (const std::string_view flag : words(value)) {
      if (trim(key) == "Features" || starts_with_any(flag, kFamilies)) features.emplace(flag);
    }
    break;
  }
  return fmt::format("{:x}", stable_hash(join(Strings(features.begin(), features.end()), " ")));
}

Result<void> dump(pid_t root, const std::string& image, bool is_final,
                  const Environment& hook_variables) {
  // A file that is open and has been removed, as tmpfile() makes them, goes into the image.
  Strings arguments{"dump",
                    "--tree",
                    std::to_string(root),
                    "--ghost-limit",
                    "2000M",
                    "--action-script",
                    os::installed_file("muster-checkpoint")};
  if (!is_final) arguments.emplace_back("--leave-running");
  return run_criu(std::move(arguments), image, hook_variables);
}

Result<void> restore(const std::string& image) {
  return run_criu({"restore", "--restore-detached"}, image, {});
}

std::string explain_failure(std::string_view log) {
  for (const std::string_view line : split(log, '\n')) {
    if (line.starts_with(kHookPrefix)) return std::string(line.substr(kHookPrefix.size()));
    const std::size_t error = line.find("Error (");
    if (error == std::string_view::npos || is_from_probe(line)) continue;
    const std::string_view said = trim(cut(cut(line.substr(error), ')').second, ':').second);
    const auto is_in_it = [&](std::string_view part) { return contains(said, part); };
    if (std::ranges::any_of(std::array{"Connected TCP socket", "External socket is used",
                                       "half of stream unix connection", "In-flight connection"},
                            is_in_it)) {
      return "one of its processes has a connection open, as srun and MPI programs do";
    }
    return fmt::format("CRIU says: {}", said);
  }
  return "";
}

}  // namespace muster::agent::checkpoint
