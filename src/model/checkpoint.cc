#include "model/checkpoint.h"

#include <fmt/core.h>

namespace muster::model {

std::string checkpoint_name(const Job& job) {
  return fmt::format("{}.{:x}", number(job.id), job.submitted.since_epoch.count());
}

std::string checkpoint_folder(const JobSpec& spec, std::string_view name) {
  std::string parent = spec.checkpoint->folder;
  if (!parent.starts_with('/')) parent = spec.workdir + (parent.empty() ? "" : "/") + parent;
  return fmt::format("{}/{}{}", parent, kCheckpointFolderPrefix, name);
}

std::optional<std::string> checkpoint_obstacle(const JobSpec& spec) {
  if (!spec.checkpoint) return {};
  const Component& part = spec.first();
  const GpuRequest& gpus = part.gpus;
  if (part.per_node.gpus > 0U || gpus.in_all > 0U || gpus.per_task > 0U || gpus.per_socket > 0U ||
      gpus.tasks_per_gpu)
    return "--checkpoint cannot save what is on a GPU; let the program save its own state";
  if (spec.components.size() > 1 || part.required_nodes.size() > 1 ||
      part.most_nodes.value_or(part.nodes.value_or(part.tasks.value_or(1))) > 1)
    return "--checkpoint cannot save a job of several nodes; ask for one, with --nodes 1";
  if (spec.kind != JobKind::kBatch) return "--checkpoint can save only a batch job";
  if (!spec.requeue) return "--checkpoint restores a job by requeueing it, which it has forbidden";
  if (spec.warning && spec.continuations != 0) {
    return "with --continue, --warn has the program save itself, and --checkpoint saves it from "
           "outside; choose one";
  }
  const Duration every = spec.checkpoint->every;
  if (every != 0ms && (every < kLeastCheckpointInterval || every > 365 * 24h)) {
    return fmt::format("the time between checkpoints must be from {} to a year",
                       format_duration(kLeastCheckpointInterval));
  }
  return {};
}

}  // namespace muster::model
