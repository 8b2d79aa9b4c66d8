#pragma once

#include "base/text.h"

/// Slurm's commands. Each takes the arguments that follow its name, and returns the exit code.
namespace muster::slurm {

/// The exit code of sbatch, salloc and srun for a bad option.
inline constexpr int kBadOption = 255;

int sbatch(const Strings& arguments);
int salloc(const Strings& arguments);
int sbcast(const Strings& arguments);
int srun(const Strings& arguments);
int squeue(const Strings& arguments);
int sinfo(const Strings& arguments);
int scancel(const Strings& arguments);
int sacct(const Strings& arguments);
int sstat(const Strings& arguments);
int seff(const Strings& arguments);
int scontrol(const Strings& arguments);
int sacctmgr(const Strings& arguments);
int sshare(const Strings& arguments);
int sprio(const Strings& arguments);
int sreport(const Strings& arguments);
int sdiag(const Strings& arguments);

/// muster-tasks, which lists the processes of a job on this node, or signals those of one step.
int job_tasks(const Strings& arguments);

}  // namespace muster::slurm
