#pragma once

#include "schedule/steps/step_layout.h"

namespace muster::schedule {

struct StepRequest {
  std::vector<StepPart> parts;
  bool overlaps = false;  ///< It waits for no step, and none waits for it.
  MUSTER_FIELDS({1, parts}, {2, overlaps})
};

/// What a step has been given.
struct StepLayout {
  struct Node {
    std::string name;
    resource::Hardware hardware;
    resource::Amounts amounts;
    MUSTER_FIELDS({1, name}, {2, hardware}, {3, amounts})
  };
  struct Part {
    std::vector<std::uint32_t> node_of_task;  ///< Positions in `nodes`.
    std::uint32_t cpus_per_task = 0;
    MUSTER_FIELDS({1, node_of_task}, {2, cpus_per_task})
  };

  std::vector<Node> nodes;  ///< In the order of the job's.
  std::vector<Part> parts;
  MUSTER_FIELDS({1, nodes}, {2, parts})
};

/// Shares out one attempt's CPUs, memory and GPUs among its steps. Does no I/O and reads no clock.
class StepScheduler {
 public:
  /// `hardware` is what the attempt has on each node of its allocation.
  StepScheduler(const model::JobSpec& job, const model::Allocation& allocation,
                std::vector<resource::Hardware> hardware);

  /// Gives nothing if the step must wait for others to end, and an error if it could not run even
  /// alone. What it is given stays held until `end` is called with the same `key`.
  Result<std::optional<StepLayout>> begin(std::uint64_t key, const StepRequest& request);
  void end(std::uint64_t key);

  void on_node_lost(const std::string& name);

 private:
  struct Group {
    model::Component asked;
    std::vector<JobNode> nodes;
    std::vector<std::uint32_t> positions;  ///< Of each of them, in the allocation.
  };
  using Held = std::vector<std::vector<Holding>>;  ///< By component, and then by node.
  using Parts = std::vector<std::pair<std::uint32_t, PartLayout>>;  ///< With their components.

  Held nothing_held() const;
  Result<Parts> lay_out_all(const std::vector<StepPart>& parts, Held held) const;
  StepLayout layout_of(const Parts& parts) const;

  std::vector<resource::Hardware> hardware_;
  std::vector<Group> groups_;
  Held held_;
  std::map<std::uint64_t, Parts> running_;
};

/// The components that steps can name. To a step, the chunks of a PBS job are all one.
std::vector<model::Allocation> step_groups(const model::JobSpec& job,
                                           const model::Allocation& allocation);

}  // namespace muster::schedule
