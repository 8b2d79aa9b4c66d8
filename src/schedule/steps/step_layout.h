#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dialect/job_variables.h"
#include "model/launch.h"
#include "model/spec_text.h"

namespace muster::schedule {

/// What an srun asks of its job. What it leaves unstated is taken from the job.
struct StepRequest {
  model::JobSpec stated;
  std::uint32_t first_node = 0;  ///< --relative
  bool overcommits = false;
};

struct StepLayout {
  std::vector<dialect::NodeShare> shares;  ///< One for each of the job's nodes, some with no tasks.
  std::uint32_t cpus_per_task = 1;
};

/// Spreads the tasks evenly over the CPUs that no other step has. Gives nothing if the step must
/// wait for some, and an error if it could not run even alone.
Result<std::optional<StepLayout>> lay_out_step(const StepRequest& step, const model::JobSpec& job,
                                               std::span<const dialect::NodeShare> allocation,
                                               std::span<const std::uint32_t> free_cpus);

/// Reads the file of --multi-prog, whose lines are like "0,2-3 ./worker %t" or "* ./idle".
Result<std::vector<model::Program>> parse_multi_prog(std::string_view saved,
                                                     std::string_view file_name,
                                                     std::uint32_t tasks);

}  // namespace muster::schedule
