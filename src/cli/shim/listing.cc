#include "cli/shim/listing.h"

#include <algorithm>

namespace muster::cli {

Result<std::vector<client::JobView>> jobs_since(client::Client& cluster, Instant since,
                                                std::optional<store::UserId> user) {
  std::vector<client::JobView> jobs;
  if (!cluster.exists()) return jobs;
  const auto keep = [&](client::JobView& view) {
    if (!is_over(view.job.state) || view.job.ended >= since) jobs.push_back(std::move(view));
  };
  return cluster.for_each_job({.with_history = true, .user = user}, keep).map([&] {
    return std::move(jobs);
  });
}

Result<std::vector<client::JobView>> jobs_named(client::Client& cluster,
                                                const request::JobName& name) {
  std::vector<client::JobView> jobs;
  if (!cluster.exists()) return jobs;
  const auto listed = cluster.for_each_job(
      {.jobs = {name}}, [&](client::JobView& view) { jobs.push_back(std::move(view)); });
  if (!listed && cluster.was_unanswered()) return fail(listed.error());
  return jobs;
}

}  // namespace muster::cli
