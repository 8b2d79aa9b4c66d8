#include "controller/state/queue_marks.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::controller {
namespace {

const std::string* first_marked(const model::JobSpec& spec, const std::string& queue,
                                const Strings& marked) {
  for (const model::Component& part : spec.components) {
    const auto found = std::ranges::find(marked, part.queue ? *part.queue : queue);
    if (found != marked.end()) return &*found;
  }
  return nullptr;
}

}  // namespace

const std::string* stopped_queue(const model::Job& job, const std::string& queue,
                                 const store::ClusterRecord& cluster) {
  return job.is_forced ? nullptr : first_marked(job.spec(), queue, cluster.stopped_queues);
}

Result<void> keep_open_queues(model::JobSpec& spec, const store::ClusterRecord& cluster) {
  std::erase_if(spec.queue_choices, [&](const std::string& queue) {
    return std::ranges::count(cluster.closed_queues, queue) != 0;
  });
  if (!spec.queue_choices.empty()) spec.queue = spec.queue_choices.front();
  if (spec.queue_choices.size() == 1) spec.queue_choices.clear();
  const std::string* closed = first_marked(spec, spec.queue, cluster.closed_queues);
  if (closed == nullptr) return {};
  return fail({.cause = fmt::format("the queue {} is closed to new jobs", *closed),
               .remedy = "choose another; muster queue shows which are open"});
}

}  // namespace muster::controller
