#include "cli/pbs/listed_jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/cluster/ordering.h"
#include "cli/cluster/submission.h"
#include "request/dialect/job_variables.h"

namespace muster::cli::pbs {

Result<Server> Server::open(const Shim& shim, bool starts_cluster) {
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());
  Result<client::Description> described = client::Description{cluster->location().host, {{"main"}}};
  if (starts_cluster || cluster->exists()) {
    described =
        (starts_cluster ? check_not_a_login_node(cluster->location()) : Result<void>())
            .and_then([&] { return cluster->ask<client::Description>(client::Describe{}); });
  }
  if (!described) return fail(described.error());
  return Server{std::move(*cluster), *described, server_of(*described)};
}

std::string Server::id_of(const request::JobName& job, bool is_whole_array) const {
  return is_whole_array ? fmt::format("{}[].{}", number(job.id), name) : pbs_job_id(job, name);
}

std::vector<Row> rows_of(const Server& server, const std::vector<client::JobView>& jobs,
                         Arrays arrays) {
  const auto liveliness = [](const client::JobView& view) {
    return is_over(view.job.state) ? 0 : view.job.state == store::JobState::kPending ? 1 : 2;
  };
  std::vector<Row> rows;
  for (auto first = jobs.begin(); first != jobs.end();) {
    const request::JobName& name = first->job.name;
    const auto end =
        std::find_if(first, jobs.end(), [&](auto& other) { return other.job.name.id != name.id; });
    if (name.index && arrays != Arrays::kExpanded) {
      rows.push_back(
          {server.id_of(name, true), &*std::ranges::max_element(first, end, {}, liveliness), true});
    }
    for (; first != end; ++first) {
      if (!name.index || arrays != Arrays::kFolded)
        rows.push_back({server.id_of(first->job.name), &*first});
    }
  }
  return rows;
}

char state_of(const client::JobView& view, Instant now) {
  const store::JobRecord& job = view.job;
  if (is_over(job.state)) return 'C';
  if (job.state == store::JobState::kSuspended) return 'S';
  if (job.state == store::JobState::kRunning) return job.stop == store::Stop::kNone ? 'R' : 'E';
  if (job.request.held || !job.unmet.empty()) return 'H';
  return job.request.begin > now ? 'W' : 'Q';
}

}  // namespace muster::cli::pbs
