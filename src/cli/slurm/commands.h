#pragma once

#include "base/text.h"

/// Slurm's commands. Each takes the arguments that follow its name, and returns the exit code.
namespace muster::cli::slurm {

int sbatch(const Strings& arguments);
int salloc(const Strings& arguments);
int srun(const Strings& arguments);

}  // namespace muster::cli::slurm
