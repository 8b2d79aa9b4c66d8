#pragma once

#include <map>

#include "protocol/agent_messages.h"

namespace muster::controller {

/// The latest sample from each node that a running attempt still holds. None is saved: a keeper
/// sends all that it knows each time.
class Samples {
 public:
  void note(const std::string& node, protocol::UsageSample sample, Instant now);

  /// Removes a node's, as the node is released.
  std::optional<protocol::UsageSample> take(JobId job, const std::string& node);

  /// Adds them to a copy of a job: to its attempt, and to the steps that have no usage yet.
  void add_to(model::Job& shown) const;
  void add_to(model::Profile& profile, JobId job) const;

  model::StepUsage of_step(JobId job, std::uint32_t step) const;

  /// Whether it is time to tell the job's nodes again that somebody is looking.
  bool renews_watch(JobId job, Instant now);

 private:
  struct Received {
    protocol::UsageSample sample;
    Instant at;
  };
  struct OfJob {
    std::map<std::string, Received> by_node;
    Instant watched;
  };

  std::map<std::uint32_t, model::StepUsage> of_steps(JobId job) const;

  std::map<JobId, OfJob> jobs_;
};

}  // namespace muster::controller
