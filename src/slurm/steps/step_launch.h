#pragma once

#include "dialect/request.h"
#include "model/job.h"
#include "schedule/steps/step_layout.h"
#include "verdict/judge.h"

/// A step of srun, as a launch of `muster run`.
namespace muster::slurm {

/// What srun's own options say.
struct StepOptions {
  model::Launch launch;
  Strings command;
  std::string mpi;
  std::optional<model::JobName> job;
  std::optional<Duration> patience;
  std::uint32_t first_node = 0;
  bool overlaps = false;
  bool overcommits = false;
  bool is_multi_prog = false;
  bool has_terminal = false;
};

/// `layout` has only the nodes with tasks.
Result<model::Launch> launch_of(const StepOptions& options, const dialect::Request& request,
                                const model::Job& job, std::uint32_t step,
                                const schedule::StepLayout& layout);

/// Sets the exit code as Slurm does: the highest of the tasks', and 2 for a missing program.
void amend_exit_code(verdict::Judgement& judgement, const verdict::RunRecord* record);

}  // namespace muster::slurm
