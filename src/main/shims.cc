#include "main/shims.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/cluster/commands.h"
#include "cli/commands.h"
#include "os/files.h"
#include "os/process.h"
#include "os/self.h"
#include "os/shims.h"
#include "pbs/commands.h"
#include "slurm/commands.h"

namespace muster::main_program {
namespace {

struct ShimEntry {
  std::string_view name;
  int (*perform)(const Strings&);
};

// CMakeLists.txt makes a link for each.
constexpr auto kShims = std::to_array<ShimEntry>({
    {"mpirun", cli::mpirun},
    {"mpiexec", cli::mpirun},
    {"muster-rsh", cli::job_rsh},
    {"muster-health", cli::health_for_slurm},

    {"sbatch", slurm::sbatch},
    {"salloc", slurm::salloc},
    {"srun", slurm::srun},
    {"sbcast", slurm::sbcast},
    {"squeue", slurm::squeue},
    {"sinfo", slurm::sinfo},
    {"scancel", slurm::scancel},
    {"sacct", slurm::sacct},
    {"sstat", slurm::sstat},
    {"scontrol", slurm::scontrol},
    {"sacctmgr", slurm::sacctmgr},
    {"sshare", slurm::sshare},
    {"sprio", slurm::sprio},
    {"sreport", slurm::sreport},
    {"sdiag", slurm::sdiag},
    {"seff", slurm::seff},
    {"muster-tasks", slurm::job_tasks},

    {"qsub", pbs::qsub},
    {"qstat", pbs::qstat},
    {"qselect", pbs::qselect},
    {"qdel", pbs::qdel},
    {"qrun", pbs::qrun},
    {"qhold", pbs::qhold},
    {"qrls", pbs::qrls},
    {"qalter", pbs::qalter},
    {"qsig", pbs::qsig},
    {"pbsnodes", pbs::pbsnodes},
    {"pbsdsh", pbs::pbsdsh},
    {"pbstop", cli::top},
});

/// Inside a job of the site's own Slurm or PBS, only its commands can know that job.
void defer_to_site(std::string_view name, const Strings& arguments) {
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
  const auto* found = std::ranges::find(kShims, name, &ShimEntry::name);
  if (found == kShims.end()) return std::nullopt;
  defer_to_site(name, arguments);
  return found->perform(arguments);
}

}  // namespace muster::main_program
