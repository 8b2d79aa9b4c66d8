#include <fmt/core.h>

#include "client/listing.h"
#include "command/session.h"
#include "os/self.h"
#include "pbs/commands.h"
#include "pbs/listed_jobs.h"
#include "schedule/policy.h"

namespace muster::pbs {

int qselect(const Strings& arguments) {
  using dialect::collect, dialect::store, schedule::is_listed;
  const command::Shim shim("qselect", "[OPTIONS]");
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
  if (!operands) return shim.fail(operands.error(), command::kBadUsage);
  if (!operands->empty()) return shim.fail({.cause = "it takes only options"}, command::kBadUsage);
  if (states.find_first_not_of("QRHWSETCBF") != std::string::npos)
    return shim.fail({.cause = "-s takes states such as Q, R, H and W"}, command::kBadUsage);
  auto server = Server::open(shim);
  if (!server) return shim.fail(server.error());

  const Instant now = os::now();
  auto jobs = client::list_entries(
      server->cluster,
      {.ended_since = contains(states, "C") ? now + -client::kListedAfterEnd : now,
       .filter = {.names = name.empty() ? Strings() : Strings{name}, .queues = queues},
       .without_lists = true});
  if (!jobs) return shim.fail(jobs.error());
  std::erase_if(*jobs, [&](const protocol::JobView& view) {
    const char state = state_of(view, now);
    return !is_listed(client::name_of(view.job.user), users) ||
           !is_listed(view.job.spec().account, accounts) ||
           (!states.empty() && !contains(states, {&state, 1}));
  });
  // An array's id would reach its elements in other states too.
  for_each_row(*server, *jobs, states.empty() ? Arrays::kFolded : Arrays::kExpanded,
               [](const Row& row) { fmt::print("{}\n", row.id); });
  return 0;
}

}  // namespace muster::pbs
