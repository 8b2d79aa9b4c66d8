#pragma once

#include "request/dialect/order.h"
#include "request/dialect/step.h"
#include "store/records.h"
#include "verdict/judge.h"

/// A step of srun, as a launch of `muster run`.
namespace muster::cli::slurm {

/// What srun's own options say.
struct StepOptions {
  request::Launch launch;
  Strings command;
  std::string mpi;
  std::optional<request::JobName> job;
  std::optional<Duration> patience;
  std::uint32_t first_node = 0;
  bool overlaps = false;
  bool overcommits = false;
  bool is_multi_prog = false;
  bool has_terminal = false;
};

/// `layout` has only the nodes with tasks.
Result<request::Launch> launch_of(const StepOptions& options, const request::Order& order,
                                  const store::JobRecord& job, std::uint32_t step,
                                  const request::slurm::StepLayout& layout);

/// Slurm's: the highest of the tasks', and 2 for a missing program.
void amend_exit_code(verdict::Judgement& judgement, const verdict::RunRecord* record);

}  // namespace muster::cli::slurm
