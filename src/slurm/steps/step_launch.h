#pragma once

#include "slurm/steps/step_options.h"
#include "verdict/judge.h"

/// A step of srun, as a launch of `muster run`.
namespace muster::slurm {

/// These start ranks of their own, and serve them PMI themselves.
bool is_another_launchers_daemon(std::string_view program);

/// It may put the step's input file in place of this process's stdin.
Result<model::Launch> launch_of(const StepOptions& options, const protocol::JobFacts& job,
                                const protocol::StepBegun& step);

/// Sets the exit code as Slurm does: the highest of the tasks', and 2 for a missing program.
void amend_exit_code(verdict::Judgement& judgement, const verdict::RunRecord* record);

/// A script has the variables of its job's first component. This gives the process those of the
/// step's components instead, and keeps any that the script has changed.
void enter_components(const StepOptions& options, const protocol::JobFacts& job);

}  // namespace muster::slurm
