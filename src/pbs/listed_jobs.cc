#include "pbs/listed_jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "client/submission.h"
#include "command/submit.h"
#include "dialect/job_variables.h"

namespace muster::pbs {

Result<Server> Server::open(const command::Shim& shim, bool starts_cluster) {
  auto cluster = shim.open_cluster();
  if (!cluster) return fail(cluster.error());
  Result<protocol::Description> described =
      protocol::Description{cluster->location().host, {{"main"}}};
  if (starts_cluster || cluster->exists()) {
    described =
        (starts_cluster ? command::check_not_a_login_node(cluster->location()) : Result<void>())
            .and_then([&] { return cluster->call(protocol::Describe{}); });
  }
  if (!described) return fail(described.error());
  return Server{std::move(*cluster), *described, client::server_of(*described)};
}

std::string Server::id_of(const model::JobName& job, bool is_whole_array) const {
  return is_whole_array ? fmt::format("{}[].{}", number(job.id), name)
                        : dialect::pbs_job_id(job, name);
}

void for_each_row(const Server& server, const client::Entries& entries, Arrays arrays,
                  const std::function<void(const Row&)>& visit) {
  const auto liveliness = [](const protocol::JobView& view) {
    return is_over(view.job.state) ? 0 : view.job.state == model::JobState::kPending ? 1 : 2;
  };
  const auto visit_job = [&](const protocol::JobView& view) {
    visit({server.id_of(view.job.name), &view});
  };
  for (auto first = entries.begin(); first != entries.end();) {
    const model::JobName& name = first->job.name;
    const auto end = std::find_if(first, entries.end(),
                                  [&](auto& other) { return other.job.name.id != name.id; });
    if (name.index && arrays != Arrays::kExpanded)
      visit(
          {server.id_of(name, true), &*std::ranges::max_element(first, end, {}, liveliness), true});
    for (; first != end; ++first) {
      if (!name.index || arrays != Arrays::kFolded) client::for_each_element(*first, visit_job);
    }
  }
}

char state_of(const protocol::JobView& view, Instant now) {
  const model::Job& job = view.job;
  if (is_over(job.state)) return 'C';
  if (job.state == model::JobState::kSuspended) return 'S';
  if (holds_nodes(job.state)) return job.state == model::JobState::kEnding ? 'E' : 'R';
  if (job.is_held() || !job.unmet.empty()) return 'H';
  return job.not_before > now ? 'W' : 'Q';
}

}  // namespace muster::pbs
