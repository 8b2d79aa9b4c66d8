#include "shepherd/task_prolog.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "os/command.h"
#include "os/fd.h"
#include "os/self.h"

namespace muster::shepherd {
namespace {

void obey_prolog_line(std::string_view line) {
  const auto [verb, rest] = cut(trim(line), ' ');
  const auto [name, value] = cut(rest, '=');
  if (verb == "export") setenv(std::string(trim(name)).c_str(), std::string(value).c_str(), 1);
  if (verb == "unset") unsetenv(std::string(trim(rest)).c_str());
  if (verb == "print") static_cast<void>(os::write_all(STDOUT_FILENO, fmt::format("{}\n", rest)));
}

}  // namespace

void put_prolog_before(os::Process& task, const std::string& prolog) {
  const std::string shepherd = os::installed_file("muster-shepherd");
  const std::string program = task.path.empty() ? task.arguments.front() : task.path;
  task.arguments.insert(task.arguments.begin(),
                        {shepherd, std::string(kTaskPrologFlag), prolog, program});
  task.path = shepherd;
}

Error run_task_after_prolog(const Strings& arguments) {
  constexpr std::ptrdiff_t kOwnArguments = 3;
  if (std::ssize(arguments) <= kOwnArguments) return {.cause = "no task was named"};
  const std::string& prolog = arguments[1];
  const auto ran =
      os::run_command({.arguments = {prolog}, .environment = os::own_environment()}, kTenYears);
  if (!ran) return ran.error();
  static_cast<void>(os::write_all(STDERR_FILENO, ran->errors));
  for (const std::string_view line : split(ran->output, '\n')) obey_prolog_line(line);
  if (!ran->status.ok())
    return {.cause = fmt::format("the task prolog {} {}", prolog, ran->status.text())};

  Strings task(arguments.begin() + kOwnArguments, arguments.end());
  execvp(arguments[2].c_str(), os::argv_of(task).data());
  return system_error("cannot start " + arguments[2]);
}

}  // namespace muster::shepherd
