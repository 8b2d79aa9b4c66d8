#include "shepherd/container/entry.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "model/container.h"
#include "os/command.h"
#include "os/files.h"
#include "os/self.h"
#include "shepherd/container/apptainer.h"
#include "shepherd/stacks/watch_note.h"

namespace muster::shepherd::container {
namespace {

constexpr Duration kTrialLimit = 10min;  // The roll call's own timeout is shorter.
constexpr int kNotInImage = 127;

/// It runs inside the image, where there may be no ldd.
constexpr const char* kTrial =
    R"(p=$(command -v "$0") && [ -x "$p" -o "$p" = "${p#*/}" ] || exit 127
ldd "$p" 2>/dev/null; exit 0)";

Runtime runtime_at(const std::string& path, const Environment& environment) {
  std::string real(PATH_MAX, '\0');
  real = realpath(path.c_str(), real.data()) != nullptr ? std::string(cut(real, '\0').first) : path;
  const std::string root(value_of(environment, "MUSTER_SYSTEM_ROOT"));
  const std::string starter =
      fmt::format("{}/../libexec/{}/bin/starter-suid", folder_of(real), base_name(real));
  return {.is_singularity = base_name(real) == "singularity",
          .is_privileged = geteuid() == 0 || os::exists(starter),
          .has_nvidia = os::exists(root + "/proc/driver/nvidia"),
          .has_amd = os::exists(root + "/sys/class/kfd")};
}

Error become(const std::string& path, const Runtime& runtime, Call call) {
  // Open MPI is told to use the launch's own folder, which must keep its path inside.
  if (const std::string folder = shared_memory_folder(call.environment); !folder.empty()) {
    static_cast<void>(
        os::make_directories(fmt::format("{}/{}", folder, base_name(folder_of(folder))), 0700));
  }
  call = wire_in(runtime, std::move(call));
  Strings variables;
  for (const auto& [name, value] : call.environment)
    variables.push_back(fmt::format("{}={}", name, value));
  execve(path.c_str(), os::argv_of(call.arguments).data(), os::argv_of(variables).data());
  return system_error("cannot start " + path);
}

/// The runtime's last line, without its level and its colours.
std::string complaint_in(std::string_view errors) {
  std::string line(trim(split(trim(errors), '\n').back()));
  if (const std::size_t level = line.find("FATAL:"); level != std::string::npos)
    line = trim(cut(std::string_view(line).substr(level), ' ').second);
  return line;
}

}  // namespace

bool is_wanted(const std::string& program, const Environment& environment) {
  return !model::image_in(environment).empty() && !model::is_container_runtime(program);
}

void prepare(os::Process& process) {
  const std::string shepherd = os::installed_file("muster-shepherd");
  Strings& arguments = process.arguments;
  if (is_wanted(arguments.front(), process.environment)) {
    arguments.insert(arguments.begin(), {shepherd, model::kContainerFlag});
  } else if (model::is_container_runtime(process.path) &&
             !process.environment.contains(stacks::kWatchVariable)) {
    // Otherwise libmuster-watch does this, and later, so that it also sees through wrappers.
    arguments.insert(arguments.begin(), {shepherd, stacks::kRuntimeFlag, process.path});
  } else {
    return;
  }
  process.path = shepherd;
}

bool is_entry(const Strings& arguments) {
  return (arguments.size() > 1 && arguments[0] == model::kContainerFlag) ||
         (arguments.size() > 2 && arguments[0] == stacks::kRuntimeFlag);
}

Error enter(const Strings& arguments) {
  const Environment environment = os::own_environment();
  if (arguments[0] == stacks::kRuntimeFlag) {
    return become(arguments[1], runtime_at(arguments[1], environment),
                  {{arguments.begin() + 2, arguments.end()}, environment});
  }
  const auto path = model::find_container_runtime(environment);
  if (!path) return path.error();
  const auto directory = os::working_directory();
  if (!directory) return directory.error();
  const Runtime runtime = runtime_at(*path, environment);
  Call call = call_for(runtime, {arguments.begin() + 1, arguments.end()}, *directory, environment);
  call.arguments.front() = *path;
  return become(*path, runtime, std::move(call));
}

std::optional<verdict::HostProblem> check(const std::string& program, const std::string& directory,
                                          const Environment& environment) {
  using verdict::Cause;
  using verdict::HostProblem;
  const std::string image(model::image_in(environment));
  const auto found = model::find_container_runtime(environment).and_then([&](const std::string&) {
    return model::check_image(image);
  });
  if (!found)
    return HostProblem{Cause::kMissingProgram, found.error().cause, "", found.error().remedy};

  os::Process trial{.arguments = {"/bin/sh", "-c", kTrial, program},
                    .environment = environment,
                    .directory = directory};
  // An entry point makes what it likes of the command.
  if (value_of(environment, model::kContainerEntrypoint) == "1") trial.arguments.back() = "/bin/sh";
  trial.environment.erase(model::kContainerEntrypoint);
  prepare(trial);
  const auto ran = os::run_command(trial, kTrialLimit);
  if (ran && ran->status.code == kNotInImage) {
    return HostProblem{Cause::kMissingProgram,
                       fmt::format("{} is not in the image {}", program, image), "",
                       "check the spelling; of the host's files, the image sees the working "
                       "directory, your home and what --container-mounts names"};
  }
  if (!ran || !ran->status.ok()) {
    const std::string said = ran ? complaint_in(ran->errors) : ran.error().cause;
    if (contains(said, "/bin/sh")) return std::nullopt;  // An image need have no shell.
    return HostProblem{Cause::kMissingProgram,
                       fmt::format("the image {} cannot be started: {}", image, said), "",
                       fmt::format("try apptainer exec {} true there", shell_quote(image))};
  }
  Strings missing;
  for (const std::string_view line : split(ran->output, '\n')) {
    if (line.ends_with("=> not found")) missing.emplace_back(words(line).front());
  }
  drop_repeats(missing);
  if (missing.empty()) return std::nullopt;
  return HostProblem{
      Cause::kMissingLibrary,
      fmt::format("{} needs {}, which the image {} lacks", program, join(missing, ", "), image), "",
      "build the program inside the image, or add the library to the image"};
}

}  // namespace muster::shepherd::container
