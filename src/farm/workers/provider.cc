#include "farm/workers/provider.h"

#include "os/files.h"
#include "os/self.h"

namespace muster::farm {

WorkerProvider::WorkerProvider(Context context, launch::Plan plan,
                               launch::HostPool::Handlers handlers)
    : context_(std::move(context)),
      plan_(std::move(plan)),
      pool_(context_.loop, context_.children, plan_, context_.job, std::move(handlers)) {}

void WorkerProvider::send(WorkerId to, const wire::Message& message) {
  const HostId host = host_of(to);
  if (worker_on(host) == to) pool_.send(host, message);
}

void WorkerProvider::add_worker(HostId host, std::uint32_t slots) {
  workers_[host] = id_at<WorkerId>(hosts_of_workers_.size());
  hosts_of_workers_.push_back(host);
  pool_.send(host, wire::OpenFarm{slots});
}

bool WorkerProvider::remove_worker(HostId host) {
  const auto entry = workers_.extract(host);
  if (entry) context_.on_lost(entry.mapped());
  return !entry.empty();
}

void WorkerProvider::deliver(HostId from, const wire::Message& message) const {
  if (const auto worker = worker_on(from)) context_.on_message(*worker, message);
}

std::optional<WorkerId> WorkerProvider::worker_on(HostId host) const {
  const auto found = workers_.find(host);
  return found == workers_.end() ? std::nullopt : std::optional(found->second);
}

Result<launch::Plan> plan_hosts(const model::HostOptions& where) {
  auto plan = launch::make_plan({.programs = {{}},
                                 .where = where,
                                 .cpus_per_rank = 1,
                                 .takes_idle_cpus = true,
                                 .shrink = true},
                                os::own_environment());
  // The roll call needs no host, so it completes at once, and each host starts work as it joins.
  if (plan) plan->roll_call.need = {.ranks = 1, .hosts = 0, .oversubscribe = true};
  return plan;
}

Result<int> join_farm(const std::string& ticket_file) {
  os::prepare_standard_streams();
  const auto ticket = os::read_file(ticket_file).and_then(wire::parse_ticket_line);
  if (!ticket) return fail(ticket.error());
  return plan_hosts({}).map([&](const launch::Plan& plan) { return run_group(plan, *ticket); });
}

}  // namespace muster::farm
