#include <fmt/core.h>

#include "cli/cluster/session.h"
#include "cli/pbs/commands.h"
#include "cli/pbs/listed_jobs.h"
#include "cli/shim/listing.h"
#include "os/self.h"
#include "schedule/policy.h"

namespace muster::cli::pbs {

int qselect(const Strings& arguments) {
  using request::collect, request::store, schedule::is_listed;
  const Shim shim("qselect", "[OPTIONS]");
  Strings users;
  Strings queues;
  Strings accounts;
  std::string name;
  std::string states;
  const auto operands = shim.read({{"u=", collect(users)},
                                   {"q=", collect(queues)},
                                   {"A=", collect(accounts)},
                                   {"N=", store(name)},
                                   {"s=", store(states)}},
                                  arguments);
  if (!operands) return shim.fail(operands.error(), kBadUsage);
  if (!operands->empty()) return shim.fail({.cause = "it takes only options"}, kBadUsage);
  if (states.find_first_not_of("QRHWSETCBF") != std::string::npos)
    return shim.fail({.cause = "-s takes states such as Q, R, H and W"}, kBadUsage);
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());

  const Instant now = os::now();
  auto jobs = jobs_since(server->cluster, contains(states, "C") ? now + -kListedAfterEnd : now);
  if (!jobs) return shim.fail(jobs.error());
  std::erase_if(*jobs, [&](const client::JobView& view) {
    const request::Job& asked = view.job.request;
    const char state = state_of(view, now);
    return !is_listed(name_of(view.job.user), users) || !is_listed(asked.queue, queues) ||
           !is_listed(asked.account, accounts) || (!name.empty() && asked.name != name) ||
           (!states.empty() && !contains(states, {&state, 1}));
  });
  // An array's id would reach its elements in other states too.
  for (const Row& row :
       rows_of(*server, *jobs, states.empty() ? Arrays::kFolded : Arrays::kExpanded))
    fmt::print("{}\n", row.id);
  return 0;
}

}  // namespace muster::cli::pbs
