#pragma once

#include "command/shim.h"
#include "dialect/request.h"
#include "model/launch.h"
#include "protocol/keeper_calls.h"

/// What srun's command line and its SLURM_ variables say.
namespace muster::slurm {

/// One of the programs that a lone colon separates.
struct ProgramOptions {
  dialect::Request request;  ///< As it was stated.
  Result<dialect::Request> for_own_job;
  Strings command;
  schedule::StepPart part;
  resource::GpuBinding gpus;
  bool is_multi_prog = false;
};

struct StepOptions {
  std::vector<ProgramOptions> programs;
  model::Launch launch{.input = {.readers = model::InputOptions::Readers::kAll},
                       .keep_going = true};
  std::string mpi;
  std::string input;  ///< The name of a file, which may have %t and its kin.
  std::string prolog;
  std::string epilog;
  std::optional<std::string> broadcast_to;
  std::optional<model::JobName> job;
  std::optional<Duration> patience;
  bool overlaps = false;
  bool has_terminal = false;
  bool is_verbose = false;
  bool keeps_job_variables = false;

  const dialect::Request& request() const { return programs.front().request; }
};

/// Inside a job, its own variables give the step's defaults only where a step inherits them, or
/// where the script has changed them.
Result<StepOptions> read_step_options(const command::Shim& shim, const Strings& arguments,
                                      const Environment& environment,
                                      const protocol::JobFacts* job);

}  // namespace muster::slurm
