// The calls about the cluster as a whole, its bookings and its usage.
#include "controller/cluster.h"
#include "controller/state/usage.h"

namespace muster::controller {

Result<protocol::Description> Cluster::on(const Caller&, const protocol::Describe&, Instant) const {
  protocol::Description described{.controller = config_.controller,
                                  .last_id = state_.last_id(),
                                  .max_jobs = config_.max_jobs,
                                  .capabilities = protocol::kinds_of_calls(),
                                  .web_url = config_.web_url};
  for (const schedule::QueuePolicy& queue : config_.policy.queues) {
    described.queues.push_back(
        {queue.name, queue.default_time, queue.max_time, queue.priority,
         std::ranges::count(state_.cluster().stopped_queues, queue.name) != 0,
         std::ranges::count(state_.cluster().closed_queues, queue.name) != 0, queue.is_background,
         queue.suspends});
  }
  return described;
}

Result<protocol::NodeList> Cluster::on(const Caller&, const protocol::ListNodes&, Instant) const {
  protocol::NodeList list{.nodes = health_.with_health(nodes_.views()),
                          .version = std::string(protocol::own_version())};
  for (const auto& [host, agent] : agents_) {
    const auto node = nodes_.find(host);
    protocol::NodeView& view = node ? list.nodes[number(*node)]
                                    : list.login_hosts.emplace_back(protocol::NodeView{
                                          .name = host, .version = agent.version});
    view.has_stale_config = agent.config_digest != 0 && agent.config_digest != config_.digest;
  }
  return list;
}

Result<protocol::UsageReport> Cluster::on(const Caller&, const protocol::ReportUsage& call,
                                          Instant now) const {
  return report_usage(call, config_, state_, nodes_, now);
}

Result<protocol::CapacityReport> Cluster::on(const Caller&, const protocol::ReportCapacity& call,
                                             Instant now) const {
  return capacity_.report(call, now);
}

Result<protocol::BookingList> Cluster::on(const Caller& caller, const protocol::ListBookings& call,
                                          Instant now) const {
  return bookings_.list(caller, call, now);
}

Result<protocol::Booked> Cluster::on(const Caller& caller, const protocol::Book& call,
                                     Instant now) {
  needs_pass_ = true;
  return bookings_.book(caller, call, now);
}

Result<protocol::Done> Cluster::on(const Caller& caller, const protocol::Unbook& call,
                                   Instant now) {
  needs_pass_ = true;
  return bookings_.cancel(caller, call.id, now);
}

}  // namespace muster::controller
