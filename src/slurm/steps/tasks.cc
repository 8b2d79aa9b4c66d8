#include "slurm/steps/tasks.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "os/files.h"
#include "os/process_table.h"
#include "os/self.h"
#include "slurm/commands.h"

namespace muster::slurm {
namespace {

std::string proc_file(pid_t pid, std::string_view name) {
  return os::read_or_empty(fmt::format("/proc/{}/{}", pid, name));
}

/// What follows `start` in the first entry that has it.
std::string_view entry_in(std::string_view text, char separator, std::string_view start) {
  for (const std::string_view entry : split(text, separator)) {
    if (entry.starts_with(start)) return trim(entry.substr(start.size()));
  }
  return "";
}

std::uint64_t count_in(std::string_view text, std::string_view label) {
  return parse_integer<std::uint64_t>(cut(entry_in(text, '\n', label), ' ').first).value_or(0);
}

decltype(Task::used) measure(pid_t pid) {
  const std::string status = proc_file(pid, "status");
  const std::string io = proc_file(pid, "io");
  const std::string stat = proc_file(pid, "stat");
  const auto after_name = words(std::string_view(stat).substr(stat.rfind(')') + 1));
  const auto field = [&](std::size_t numbered) -> std::uint64_t {  // As proc(5) numbers them.
    if (numbered - 3 >= after_name.size()) return 0;
    return parse_integer<std::uint64_t>(after_name[numbered - 3]).value_or(0);
  };
  const std::uint64_t ticks = field(14) + field(15) + field(16) + field(17);
  return {count_in(status, "VmSize:") * kKiB,
          count_in(status, "VmHWM:") * kKiB,
          field(12),
          ticks * 1000 / static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK)),
          count_in(io, "rchar:"),
          count_in(io, "wchar:")};
}

/// Calls `visit` with the node and the words of each process's line.
Result<void> ask_nodes(client::Client& cluster, const model::Job& job, const Strings& arguments,
                       const auto& visit) {
  Strings command{os::installed_file("shims/muster-tasks")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  for (const model::NodeAllocation& part : job.attempt().allocation) {
    if (part.is_released) continue;
    const auto ended = cluster.call(protocol::RunCommand{os::random_hex(32),
                                                         {job.id},
                                                         job.attempt().number,
                                                         part.node,
                                                         command,
                                                         "",
                                                         /*is_bare=*/true});
    if (!ended) return fail(ended.error());
    if (ended->status.signal != 0) return not_found("the job has ended");
    if (!ended->status.ok())
      return fail({.cause = std::string(trim(ended->errors)), .place = part.node});
    for (const std::string_view line : split(ended->output, '\n')) {
      const auto parts = words(line);
      if (parts.size() == 3 + Task{}.used.size()) visit(part.node, parts);
    }
  }
  return {};
}

}  // namespace

int job_tasks(const Strings& arguments) {
  const auto signal = arguments.size() == 2 ? parse_integer<int>(arguments[1]) : std::nullopt;
  if (!os::own_environment().contains("MUSTER_JOB_TOKEN") || (!arguments.empty() && !signal)) {
    fmt::print(stderr, "muster-tasks is only for sstat and scancel to run\n");
    return 2;
  }
  // Our parent is the job's keeper, which adopts the job's orphans.
  for (const pid_t pid : os::ProcessTable().descendants_of(getppid())) {
    const std::string variables = proc_file(pid, "environ");
    const std::string_view rank = entry_in(variables, '\0', "SLURM_PROCID=");
    const std::string_view step = entry_in(variables, '\0', "SLURM_STEP_ID=");
    if (pid == getpid() || (signal && step != arguments[0])) continue;
    fmt::print("{} {} {} {}\n", step.empty() ? "batch" : step, rank.empty() ? "0" : rank, pid,
               fmt::join(measure(pid), " "));
    // A shepherd that first gets SIGQUIT reports a cancellation, and not a strange kill.
    const pid_t parent = os::status_of(pid).value_or(os::ProcessStatus{}).parent;
    if (signal == SIGKILL &&
        os::status_of(parent).value_or(os::ProcessStatus{}).name == "muster-shepherd")
      kill(parent, SIGQUIT);
    if (signal) kill(pid, *signal);
  }
  return 0;
}

Result<std::vector<Task>> measure_tasks(client::Client& cluster, const model::Job& job) {
  std::map<std::pair<std::string, std::uint32_t>, Task> found;
  const auto add = [&](const std::string& node, const std::vector<std::string_view>& parts) {
    const Task named{std::string(parts[0]), parse_integer<std::uint32_t>(parts[1]).value_or(0),
                     node};
    if (named.step == "batch" && node != job.attempt().allocation.front().node) return;
    Task& task = found.try_emplace({named.step, named.rank}, named).first->second;
    task.pids.emplace_back(parts[2]);
    for (std::size_t i = 0; i < task.used.size(); ++i)
      task.used.at(i) += parse_integer<std::uint64_t>(parts[3 + i]).value_or(0);
  };
  return ask_nodes(cluster, job, {}, add).map([&] {
    std::vector<Task> tasks;
    tasks.reserve(found.size());
    for (auto& [key, task] : found) tasks.push_back(std::move(task));
    return tasks;
  });
}

Result<std::size_t> signal_step(client::Client& cluster, const model::Job& job,
                                const std::string& step, int signal) {
  std::size_t count = 0;
  const auto asked = ask_nodes(cluster, job, {step, std::to_string(signal)},
                               [&](const auto&, const auto&) { ++count; });
  // The end of its last step can end the job, and with it the sender of the signal.
  if (!asked && asked.error().kind == Error::Kind::kNotFound) return count + 1;
  return asked.map([&] { return count; });
}

}  // namespace muster::slurm
