#include "cli/shim/shim.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/cluster/commands.h"
#include "cli/commands.h"
#include "cli/pbs/commands.h"
#include "cli/slurm/commands.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"
#include "os/shims.h"

namespace muster::cli {
namespace {

struct StandIn {
  std::string_view name;
  int (*perform)(const Strings&);
  std::string_view example;  ///< What follows the name.
};

// CMakeLists.txt makes a link for each.
constexpr auto kStandIns = std::to_array<StandIn>({
    {"mpirun", mpirun},
    {"mpiexec", mpirun},
    {"muster-rsh", job_rsh},
    {"muster-health", health_for_slurm},

    {"sbatch", slurm::sbatch, "-N 2 --time 1:00:00 solve.sh"},
    {"salloc", slurm::salloc, "-N 2 --time 30"},
    {"srun", slurm::srun, "-n 8 ./solver"},
    {"squeue", slurm::squeue, "--me -o '%i %T %r'"},
    {"sinfo", slurm::sinfo, "-N -l"},
    {"scancel", slurm::scancel, "27 30_3"},
    {"sacct", slurm::sacct, "-j 27 -o JobID,State,Elapsed,ExitCode"},
    {"sstat", slurm::sstat, "-j 27 -o JobID,MaxRSS"},
    {"scontrol", slurm::scontrol, "show job 27"},
    {"sacctmgr", slurm::sacctmgr, "list user"},
    {"sshare", slurm::sshare, "-U"},
    {"sprio", slurm::sprio, "-l"},
    {"muster-tasks", slurm::job_tasks},

    {"qsub", pbs::qsub, "-l nodes=2:ppn=8,walltime=1:00:00 solve.sh"},
    {"qstat", pbs::qstat, "-f 27"},
    {"qselect", pbs::qselect, "-u ada -s Q"},
    {"qdel", pbs::qdel, "27"},
    {"qrun", pbs::qrun, "27"},
    {"qhold", pbs::qhold, "27"},
    {"qrls", pbs::qrls, "27"},
    {"qalter", pbs::qalter, "-l walltime=30:00 27"},
    {"qsig", pbs::qsig, "-s USR1 27"},
    {"pbsnodes", pbs::pbsnodes, "-a"},
    {"pbsdsh", pbs::pbsdsh, "-u hostname"},
    {"pbstop", top, "--me"},
});

/// Inside a job of the site's own Slurm or PBS, only its commands can know that job.
void give_way_to_site(std::string_view name, const Strings& arguments) {
  const Environment environment = os::own_environment();
  if (name.starts_with('m') || environment.contains("MUSTER_JOB_ID") ||
      !(environment.contains("SLURM_JOB_ID") || environment.contains("PBS_JOBID"))) {
    return;
  }
  const auto path =
      os::find_program(std::string(name), search_path_of(os::without_shims(environment)));
  if (!path) return;
  Strings line{*path};
  line.insert(line.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv = os::argv_of(line);
  execv(argv[0], argv.data());
}

}  // namespace

std::optional<int> run_shim(std::string_view name, const Strings& arguments) {
  const auto* found = std::ranges::find(kStandIns, name, &StandIn::name);
  if (found == kStandIns.end()) return std::nullopt;
  give_way_to_site(name, arguments);
  return found->perform(arguments);
}

Result<Strings> Shim::read(const request::Flags& flags, const Strings& arguments,
                           request::Operands operands) const {
  answer_questions(arguments, list_flags(flags));
  Strings warnings;
  auto read = read_flags(flags, arguments, operands, warnings);
  warn(warnings);
  return read;
}

void Shim::answer_questions(const Strings& arguments, const std::string& flag_list) const {
  const std::string_view first = arguments.empty() ? std::string_view() : arguments.front();
  if (first == "--version" || (is_slurm() && first == "-V")) {
    // Tools read this to learn which options there are.
    fmt::print("{}\n", is_slurm() ? "slurm 22.05.8" : "Version: 6.1.3");
  } else if (first == "--help" || first == "--usage") {
    fmt::print("Usage: {} {}\n\nThis is Muster's {}. Its options:\n{}", name_, usage_, name_,
               flag_list);
    const auto* self = std::ranges::find(kStandIns, name_, &StandIn::name);
    if (self != kStandIns.end()) fmt::print("\nExamples:\n  {} {}\n", name_, self->example);
  } else {
    return;
  }
  std::exit(0);
}

int Shim::fail(const Error& error, int exit_code) const {
  fmt::print(stderr, "{}: {}{}\n", name_, is_slurm() ? "error: " : "", error.text());
  return exit_code;
}

void Shim::say(std::string_view text) const {
  fmt::print(stderr, "{}: {}\n", name_, printable(text));
}

void Shim::warn(const Strings& warnings) const {
  for (const std::string& warning : warnings) say("warning: " + warning);
}

Result<client::Client> Shim::open_cluster() const {
  return client::Client::open(
      os::own_environment(), [name = name_](const std::string& note) { Shim(name, "").say(note); });
}

}  // namespace muster::cli
