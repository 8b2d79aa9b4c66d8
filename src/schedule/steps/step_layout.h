#pragma once

#include "dialect/slurm_binding.h"
#include "model/attempt.h"
#include "model/spec.h"
#include "resource/share.h"

/// Where the tasks of one program of a step go, within what its job has.
namespace muster::schedule {

/// What one program of an srun asks of its job. What it leaves unstated is taken from the job.
struct StepPart {
  model::Component asked;  ///< Its `only_nodes` are those that --nodelist names.
  std::uint32_t component = 0;
  std::uint32_t first_node = 0;  ///< --relative
  bool is_exact = false;         ///< It takes only its tasks' CPUs, and not all that are free.
  bool inherits_cpus_per_task = false;  ///< So it may have fewer, if its tasks would not fit.
  dialect::slurm::Distribution distribution;
  Strings node_of_task;  ///< For the arbitrary distribution.
  MUSTER_FIELDS({1, asked}, {2, component}, {3, first_node}, {4, is_exact},
                {5, inherits_cpus_per_task}, {6, distribution}, {7, node_of_task})
};

/// What one of the job's components has on one node.
struct JobNode {
  std::string name;
  std::uint32_t tasks = 0;
  resource::Hardware hardware;
  resource::Amounts amounts;  ///< A memory of 0 is not counted.
  bool is_lost = false;
};

/// What steps hold of a JobNode.
struct Holding {
  resource::Share share;
  resource::Amounts amounts;

  Holding& operator+=(const Holding& more);
  Holding& operator-=(const Holding& fewer);
};

struct PartLayout {
  std::vector<std::uint32_t> node_of_task;    ///< Positions among the component's nodes.
  std::map<std::uint32_t, Holding> holdings;  ///< By the same positions.
  std::uint32_t cpus_per_task = 1;
};

/// Spreads the tasks over what no other step holds, or says why they do not fit there. `held` has
/// an entry for each node.
Result<PartLayout> lay_out(const StepPart& part, const model::Component& job,
                           std::span<const JobNode> nodes, std::span<const Holding> held);

}  // namespace muster::schedule
