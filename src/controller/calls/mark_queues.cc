// Stopping and starting queues, and closing and opening them.
#include <fmt/core.h>

#include "controller/cluster.h"

namespace muster::controller {

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::MarkQueues& call,
                                   Instant now) {
  for (const std::string& name : call.queues) {
    if (config_.policy.queue(name) == nullptr)
      return fail({.cause = fmt::format("there is no queue '{}'", name),
                   .remedy = "muster queue lists them"});
  }
  protocol::Done done;
  for (const std::string& name : call.queues) {
    Strings changes;
    const auto mark = [&](Strings& marked, std::optional<bool> wanted, const char* word) {
      if (!wanted || *wanted == (std::ranges::count(marked, name) != 0)) return;
      std::erase(marked, name);
      if (*wanted) marked.push_back(name);
      changes.emplace_back(word);
    };
    store::ClusterRecord& record = state_.edit_cluster();
    mark(record.stopped_queues, call.is_stopped, call.is_stopped == true ? "stopped" : "started");
    mark(record.closed_queues, call.is_closed, call.is_closed == true ? "closed" : "opened");
    if (changes.empty()) continue;
    ++done.count;
    state_.log({.at = now,
                .topic = "admin",
                .text = fmt::format("the queue {} was {}", name, join(changes, " and ")),
                .by = caller.user});
  }
  if (done.count != 0) start_afresh(now);
  return done;
}

}  // namespace muster::controller
