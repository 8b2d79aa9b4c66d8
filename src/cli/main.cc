#include <fmt/core.h>

#include <array>

#include "cli/cluster/commands.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/shim/shim.h"

namespace muster::cli {
namespace {

struct Command {
  std::string_view name;
  int (*perform)(const Strings&);
  std::string_view summary;
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", run, "run a program on this machine or on many"},
    {"farm", farm, "run many independent tasks, and resume where they stopped"},
    {"check", check, "see whether it could run, and start nothing"},
    {"stacks", stacks, "show where the ranks of a running job are"},
    {"why", why, "find the root cause in a job's logs, from any system"},
    {"submit", submit, "queue a batch job"},
    {"shell", shell, "queue an interactive one"},
    {"jobs", jobs, "list jobs, and why each waits or failed"},
    {"logs", logs, "print or follow a job's output"},
    {"wait", wait, "wait for jobs to end"},
    {"cancel", cancel, "end jobs"},
    {"hold", hold, "keep pending jobs from starting"},
    {"release", release, "undo a hold"},
    {"change", change, "change what pending jobs ask for"},
    {"requeue", requeue, "run jobs again"},
    {"signal", signal, "send running jobs a signal"},
    {"exec", exec, "run a command on a node of a running job"},
    {"nodes", nodes, "list the cluster's nodes"},
    {"drain", drain, "take nodes out of service"},
    {"resume", resume, "put them back"},
    {"start", start, "force pending jobs to start"},
    {"cluster", cluster, "set up, check, reload or stop a cluster"},
    {"shims", shims, "print the folder that holds mpirun, sbatch, qsub and the rest"},
});

void print_overview(std::FILE* stream) {
  fmt::print(stream, "Usage: muster COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const Command& command : kCommands) {
    fmt::print(stream, "  {:<8} {}\n", command.name, command.summary);
  }
  fmt::print(stream, "\nFor a command's options: muster COMMAND --help\n");
}

int dispatch(const Strings& line) {
  const std::string_view called = line.empty() ? std::string_view() : base_name(line[0]);
  if (!line.empty() && called != "muster") {
    if (const auto exit_code = run_shim(called, {line.begin() + 1, line.end()})) return *exit_code;
  }
  if (line.size() < 2) {
    print_overview(stderr);
    return kBadUsage;
  }
  const std::string name = with_plain_dashes(line[1]);
  if (name == "--version") {
    fmt::print("muster {}\n", MUSTER_VERSION);
    return 0;
  }
  if (name == "help" && line.size() > 2) return dispatch({line[0], line[2], "--help"});
  if (name == "--help" || name == "-h" || name == "help") {
    print_overview(stdout);
    return 0;
  }
  Strings names;
  for (const Command& command : kCommands) {
    if (command.name == name) return command.perform({line.begin() + 2, line.end()});
    names.emplace_back(command.name);
  }
  const auto meant = closest(name, names);
  return complain(
      {.cause = fmt::format("there is no command '{}'", name),
       .remedy = meant ? fmt::format("did you mean '{}'?", *meant) : "see muster --help"});
}

}  // namespace
}  // namespace muster::cli

int main(int argc, char** argv) { return muster::cli::dispatch({argv, argv + argc}); }
