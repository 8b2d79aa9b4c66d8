#include "agent/keeper/hook.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "agent/keeper/variables.h"
#include "os/files.h"

namespace muster::agent {

void Hook::run(const std::string& name, const std::string& path,
               std::optional<ExitStatus> script_status, const Then& then) {
  if (path.empty()) return then("");
  Environment environment = hook_variables_of(assignment_);
  environment["PATH"] = kSystemPath;
  if (script_status)
    environment["MUSTER_JOB_EXIT_CODE"] = std::to_string(script_status->shell_code());
  auto file = os::make_memory_file("");
  if (!file) return then(file.error().text());
  const auto output = std::make_shared<os::Fd>(std::move(*file));

  const auto pid =
      children_.start({.arguments = {path},
                       .environment = environment,
                       .fds = {{STDOUT_FILENO, output->get()}, {STDERR_FILENO, output->get()}},
                       .grouping = os::Grouping::kOwnSession},
                      [=, this](ExitStatus status) {
                        deadline_.cancel();
                        const std::string text = os::read_back(*output);
                        const std::string_view said = split(trim(text), '\n').back().substr(0, 200);
                        then(status.ok() ? ""
                                         : fmt::format("the {} {}{}{}", name, status.text(),
                                                       said.empty() ? "" : ": ", said));
                      });
  if (!pid) return then(fmt::format("the {}: {}", name, pid.error().text()));
  const Duration limit = assignment_.start.settings.hook_limit;
  deadline_ = loop_.after(limit, [=, this, group = *pid] {
    children_.forget(group);
    kill(-group, SIGKILL);
    then(fmt::format("the {} did not finish in {}", name, format_duration(limit)));
  });
}

}  // namespace muster::agent
