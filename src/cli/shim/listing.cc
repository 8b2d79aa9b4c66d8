#include "cli/shim/listing.h"

#include <map>

namespace muster::cli {

Result<std::vector<client::JobView>> jobs_since(client::Client& cluster, Instant since,
                                                std::optional<store::UserId> user) {
  std::vector<client::JobView> jobs;
  if (!cluster.exists()) return jobs;
  // A job that ends between the two listings is in both, and the later view of it counts.
  std::map<JobId, client::JobView> by_id;
  const auto keep = [&](client::JobView& view) {
    const JobId id = view.job.id;
    by_id.insert_or_assign(id, std::move(view));
  };
  auto listed = cluster.for_each_job({.user = user}, keep);
  if (listed && since != kNever)
    listed = cluster.for_each_job({.user = user, .ended_since = since}, keep);
  if (!listed) return fail(listed.error());
  for (auto& [id, view] : by_id) jobs.push_back(std::move(view));
  return jobs;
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
