#pragma once

#include "base/text.h"

/// One function for each command. Each takes the arguments that follow the
/// command's name, and returns the exit code.
namespace muster::cli {

int run(const Strings& arguments);
int farm(const Strings& arguments);
int check(const Strings& arguments);
int stacks(const Strings& arguments);
int why(const Strings& arguments);
int show_health(const Strings& arguments);
int events(const Strings& arguments);
int shims(const Strings& arguments);

/// Reached through the links in the shims folder.
int mpirun(const Strings& arguments);
int job_rsh(const Strings& arguments);
int health_for_slurm(const Strings& arguments);

}  // namespace muster::cli
