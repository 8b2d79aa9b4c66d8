#pragma once

#include <optional>
#include <span>
#include <vector>

#include "request/dialect/job_variables.h"
#include "request/job_text.h"
#include "request/launch.h"

namespace muster::request::slurm {

/// What an srun asks of its job. What it leaves unstated is taken from the job.
struct StepRequest {
  Job stated;
  std::uint32_t first_node = 0;  ///< --relative
  bool overcommits = false;
};

struct StepLayout {
  std::vector<NodeShare> shares;  ///< One for each of the job's nodes, some with no tasks.
  std::uint32_t cpus_per_task = 1;
};

/// Spreads the tasks evenly over the CPUs that no other step has. Gives nothing if the step must
/// wait for some, and an error if it could not run even alone.
Result<std::optional<StepLayout>> lay_out_step(const StepRequest& step, const Job& job,
                                               std::span<const NodeShare> allocation,
                                               std::span<const std::uint32_t> free_cpus);

/// Reads the file of --multi-prog, whose lines are like "0,2-3 ./worker %t" or "* ./idle".
Result<std::vector<Program>> parse_multi_prog(std::string_view saved, std::string_view file_name,
                                              std::uint32_t tasks);

}  // namespace muster::request::slurm
