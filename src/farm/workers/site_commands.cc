#include "farm/workers/site_commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "os/self.h"

namespace muster::farm {
namespace {

constexpr Duration kLimit = 2min;

}  // namespace

SiteCommands::SiteCommands(os::EventLoop& loop, os::Children& children)
    : loop_(loop), children_(children), environment_(os::own_environment()) {
  // A user's own defaults for these would hide our jobs from us.
  std::erase_if(environment_, [](const auto& variable) {
    return variable.first.starts_with("SQUEUE_") || variable.first.starts_with("SCANCEL_");
  });
}

SiteCommands::~SiteCommands() {
  for (const Running& command : running_) children_.forget(command.pid);
}

void SiteCommands::run(const Strings& command, std::string_view input, OnResult on_result) {
  const Entry entry = running_.emplace(running_.end());
  entry->name = base_name(command.front());
  entry->on_result = std::move(on_result);
  const auto pid = start(entry, command, input);
  if (!pid) {
    entry->deadline =
        loop_.after(0ms, [this, entry, error = pid.error()] { finish(entry, fail(error)); });
    return;
  }
  entry->pid = *pid;
  entry->deadline = loop_.after(kLimit, [this, entry] {
    children_.forget(entry->pid);
    kill(-entry->pid, SIGKILL);
    finish(entry, fail({.cause = fmt::format("{} did not answer in {}", entry->name,
                                             format_duration(kLimit))}));
  });
}

Result<pid_t> SiteCommands::start(Entry entry, const Strings& command, std::string_view input) {
  const auto script = os::make_memory_file(input);
  auto output = os::make_memory_file("");
  auto errors = os::make_memory_file("");
  if (!script || !output || !errors) return fail(system_error("cannot start " + entry->name));
  entry->output = std::move(*output);
  entry->errors = std::move(*errors);
  const os::Process process{.arguments = command,
                            .environment = environment_,
                            .fds = {{STDIN_FILENO, script->get()},
                                    {STDOUT_FILENO, entry->output.get()},
                                    {STDERR_FILENO, entry->errors.get()}},
                            .grouping = os::Grouping::kOwnSession};
  return children_.start(process, [this, entry](ExitStatus status) {
    if (status.ok()) return finish(entry, os::read_back(entry->output));
    const std::string said(cut(trim(os::read_back(entry->errors)), '\n').first);
    finish(entry, fail({.cause = said.empty() ? entry->name + " " + status.text() : said}));
  });
}

void SiteCommands::finish(Entry entry, const Result<std::string>& result) {
  const OnResult on_result = std::move(entry->on_result);
  running_.erase(entry);
  on_result(result);
}

}  // namespace muster::farm
