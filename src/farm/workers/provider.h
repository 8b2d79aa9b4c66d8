#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "farm/journal/journal.h"
#include "farm/request.h"
#include "farm/schedule/scheduler.h"
#include "launch/pool/host_pool.h"
#include "os/children.h"
#include "verdict/judge.h"
#include "wire/messages.h"

namespace muster::farm {

/// Turns the hosts of a pool into a farm's workers. A subclass decides which hosts to ask for, and
/// when to give up. Every shepherd is the leader's own child, so that one loss costs one host.
class WorkerProvider {
 public:
  struct Context {
    os::EventLoop& loop;
    os::Children& children;
    const Request& request;
    const wire::Job& job;
    const Scheduler& scheduler;

    /// A worker's first message is its Inventory.
    std::function<void(WorkerId, const wire::Message&)> on_message;
    std::function<void(WorkerId)> on_lost;
    std::function<void(const std::string&)> say;
  };

  virtual ~WorkerProvider() = default;

  /// Does nothing if the worker has gone.
  void send(WorkerId to, const wire::Message& message);

  /// A worker that is set aside may be replaced by a spare.
  virtual void set_aside(WorkerId worker, bool is_aside) = 0;

  /// Whether further workers should come within moments.
  virtual bool expects_more() const = 0;

  /// Called several times a second while there is work. Gives a verdict once no host can be
  /// expected to do it.
  virtual std::optional<verdict::Judgement> tick(Duration now) = 0;

  /// Dismisses every worker, and calls back when they have gone or have had long enough.
  virtual void shut_down(std::function<void()> on_gone) = 0;

 protected:
  WorkerProvider(Context context, launch::Plan plan, launch::HostPool::Handlers handlers);

  /// Makes a new worker of a host in the pool. With 0 `slots`, the host counts its own.
  void add_worker(HostId host, std::uint32_t slots);

  /// Tells the leader that the host's worker is lost. False if the host had none.
  bool remove_worker(HostId host);

  /// Gives the leader a message, if the host that sent it has a worker.
  void deliver(HostId from, const wire::Message& message) const;

  std::optional<WorkerId> worker_on(HostId host) const;
  HostId host_of(WorkerId worker) const { return hosts_of_workers_.at(number(worker)); }
  bool has_had_worker() const { return !hosts_of_workers_.empty(); }

  const Context& context() const { return context_; }
  const launch::Plan& plan() const { return plan_; }
  launch::HostPool& pool() { return pool_; }
  const launch::HostPool& pool() const { return pool_; }

 private:
  Context context_;
  launch::Plan plan_;
  launch::HostPool pool_;
  std::vector<HostId> hosts_of_workers_;
  std::map<HostId, WorkerId> workers_;  ///< Those that have not gone.
};

/// Provides the hosts that `muster run` would use. Those that are absent or lost are called again.
std::unique_ptr<WorkerProvider> host_list_provider(WorkerProvider::Context context,
                                                   launch::Plan plan);

/// Provides the nodes of allocations that it submits itself.
Result<std::unique_ptr<WorkerProvider>> allocation_provider(WorkerProvider::Context context,
                                                            const Journal& journal);

/// A plan for a farm's hosts, as `muster run` would find them.
Result<launch::Plan> plan_hosts(const model::HostOptions& where);

/// What an allocation's script runs: it starts a shepherd on each node, and waits for them.
Result<int> join_farm(const std::string& ticket_file);

}  // namespace muster::farm
