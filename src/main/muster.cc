#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <new>

#include "cli/cluster/commands.h"
#include "cli/commands.h"
#include "cli/policy/commands.h"
#include "command/dispatch.h"
#include "main/shims.h"
#include "model/checkpoint.h"
#include "os/fd.h"
#include "os/files.h"

namespace muster::main_program {
namespace {

using namespace cli;

constexpr auto kCommands = std::to_array<command::Command>({
    {"run", run, "run a program on this machine or on many"},
    {"farm", cli::farm, "run many independent tasks, and resume where they stopped"},
    {"check", check, "see whether a program could run, and start nothing"},
    {"stacks", stacks, "show where the ranks of a running job are"},
    {"why", why, "say why a job failed, waits or is slow"},
    {"submit", submit, "queue a batch job"},
    {"shell", shell, "queue an interactive job, or open a shell in a running one"},
    {"jobs", jobs, "list jobs, and why each waits or failed"},
    {"logs", logs, "print or follow a job's output"},
    {"wait", cli::wait, "wait for jobs to end"},
    {"cancel", cancel, "end jobs"},
    {"hold", hold, "keep pending jobs from starting"},
    {"release", release, "undo a hold"},
    {"change", change, "change pending jobs, or a running job's time limit"},
    {"requeue", requeue, "run jobs again"},
    {"signal", cli::signal, "send running jobs a signal"},
    {"suspend", suspend, "freeze running jobs"},
    {"exec", exec, "run a command on a node of a running job"},
    {"book", book, "set nodes aside for a time"},
    {"usage", usage, "report CPU-hours, shares and the energy saved"},
    {"nodes", nodes, "list the cluster's nodes"},
    {"queue", cli::queue, "list the queues, or stop, start, close or open one"},
    {"top", top, "watch the nodes and the queue, or what one job uses"},
    {"web", web, "serve the cluster's web pages, and sign in to them"},
    {"drain", drain, "take nodes out of service"},
    {"resume", resume, "put drained nodes back in service, or resume jobs"},
    {"reboot", cli::reboot, "reboot nodes as they become idle"},
    {"health", show_health, "check this machine, or show what the cluster's checks have found"},
    {"events", events, "read or add to the operations log, and report on reliability"},
    {"start", start, "force pending jobs to start"},
    {"cluster", cluster, "set up, check, reload or stop a cluster"},
    {"simulate", simulate, "replay past jobs, to compare scheduling policies"},
    {"shims", shims, "print the folder that holds mpirun, sbatch, qsub and the rest"},
});

/// A script that was restored from a checkpoint still has the variables of its first node.
void renew_job_variables() {
  const char* path = std::getenv(model::kRenewedVariables);
  const std::string entries = path != nullptr ? os::read_or_empty(path) : "";
  for (const std::string_view entry : split(entries, '\0')) {
    const std::string name(cut(entry, '=').first);
    if (!name.empty() && std::getenv(name.c_str()) != nullptr)
      setenv(name.c_str(), std::string(cut(entry, '=').second).c_str(), 1);
  }
}

int enter(const Strings& line) {
  renew_job_variables();
  const Strings arguments(line.begin() + (line.empty() ? 0 : 1), line.end());
  if (!line.empty()) {
    if (const auto exit_code = run_shim(base_name(line[0]), arguments)) return *exit_code;
  }
  if (!arguments.empty() && command::with_plain_dashes(arguments[0]) == "--version") {
    fmt::print("muster {}\n", MUSTER_VERSION);
    return 0;
  }
  return command::dispatch(
      {.command = "muster",
       .usage = "COMMAND [ARGUMENTS]",
       .about = "Launches, queues and explains parallel jobs. It routes around the faults that it "
                "can,\nand a job that fails says why in one line.",
       .options = {{"version", 0, "", "print the version"}},
       .examples = "muster run -n 4 ./solver\n"
                   "muster submit -n 64 --time 2h solve.sh\n"
                   "muster why slurm-146557.out"},
      kCommands, arguments);
}

}  // namespace
}  // namespace muster::main_program

int main(int argc, char** argv) {
  std::set_new_handler([] {
    static_cast<void>(muster::os::write_all(
        STDERR_FILENO, "muster: out of memory; give it less input, or raise ulimit -v\n"));
    _exit(2);
  });
  return muster::main_program::enter({argv, argv + argc});
}
