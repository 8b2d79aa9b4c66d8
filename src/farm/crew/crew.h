#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "farm/journal/journal.h"
#include "farm/request.h"
#include "farm/schedule/scheduler.h"
#include "launch/plan.h"
#include "os/children.h"
#include "verdict/judge.h"
#include "wire/messages.h"

namespace muster::farm {

/// Gets a farm its workers, and carries its messages. Every shepherd is the leader's own child, so
/// that one loss costs one host.
class Crew {
 public:
  struct Surroundings {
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

  virtual ~Crew() = default;

  /// A worker that has gone is passed over.
  virtual void send(WorkerId to, const wire::Message& message) = 0;

  /// While a worker is set aside, the farm would like another.
  virtual void set_aside(WorkerId worker, bool is_aside) = 0;

  /// Whether further workers should come within moments.
  virtual bool expects_more() const = 0;

  /// Called several times a second while there is work. Gives a verdict once there is no hope of a
  /// host to do it.
  virtual std::optional<verdict::Judgement> tend(Duration now) = 0;

  /// Sends every worker home, and calls back when they have gone or have had long enough.
  virtual void disband(std::function<void()> on_gone) = 0;
};

/// The hosts that `muster run` would use. Those that are absent or lost are called again.
std::unique_ptr<Crew> host_crew(Crew::Surroundings surroundings, launch::Plan plan);

/// The nodes of allocations that it submits itself.
Result<std::unique_ptr<Crew>> allocation_crew(Crew::Surroundings surroundings,
                                              const Journal& journal);

/// A plan for a farm's hosts, as `muster run` would find them.
Result<launch::Plan> plan_hosts(const request::HostOptions& where);

/// What an allocation's script runs: it starts a shepherd on each node, and waits for them.
Result<int> join_farm(const std::string& ticket_file);

/// The shepherds of an allocation are numbered from its id times this.
inline constexpr std::uint32_t kMaxNodesPerAllocation = 1 << 14;

}  // namespace muster::farm
