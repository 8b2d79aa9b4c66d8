#pragma once

#include <functional>
#include <map>

#include "agent/assign.h"
#include "agent/old_keeper.h"
#include "os/children.h"
#include "wire/link.h"

namespace muster::agent {

/// The attempts on this node. Each has a keeper, a process that outlives the agent, and a file.
class Keepers {
 public:
  using Tell = std::function<void(const protocol::FromAgent&)>;

  /// Adopts the attempts that an earlier agent left in the folder.
  Keepers(os::EventLoop& loop, os::Children& children, std::string folder, NodeFacts node,
          Tell tell);

  std::vector<protocol::Report> reports() const;

  /// The assignments of the attempts that have not ended.
  std::vector<Assignment> assignments() const;
  /// Those of all the attempts that are held here, ended or not.
  std::vector<protocol::StartAttempt> starts() const;

  /// Nothing unless its script has run here, and has ended.
  std::optional<protocol::PastAttempt> as_past(protocol::AttemptId id) const;

  /// False while a keeper of release 0.1 is left.
  bool all_take_leases() const;

  bool is_idle() const;
  bool is_running(protocol::AttemptId id) const;

  void set_hardware(resource::Hardware found) { node_.hardware = std::move(found); }

  /// For the attempts that start from now on.
  void set_cgroups(const NodeFacts& prepared) {
    node_.cgroup = prepared.cgroup;
    node_.keeper_groups = prepared.keeper_groups;
    node_.can_deny = prepared.can_deny;
  }

  void set_bad_cards(std::vector<std::uint32_t> cards) { node_.bad_cards = std::move(cards); }

  void on(protocol::StartAttempt start);
  void on(const protocol::StopAttempt& stop);
  void on(const protocol::Forget& forget);
  void on(const protocol::Lease& lease);
  void on(const protocol::SignalAttempt& signal);
  void on(const protocol::StartCommand& message);
  void on(const protocol::StartProbe& message);
  void on(const protocol::SetPace& pace);
  void on(const protocol::SetTimeLimit& limit);
  void on(const protocol::DropCheckpoint& drop);
  void on(const protocol::Vacate& vacate) { pass_on(vacate.id, vacate); }
  void on(const protocol::WatchUsage& watch) { pass_on(watch.id, watch); }
  void on(const protocol::StepsTaken& taken) { pass_on(taken.id, taken); }
  void on(const protocol::NodesLost& lost) { pass_on(lost.id, lost); }

 private:
  struct LocalAttempt {
    Assignment assignment;
    protocol::Report report;
    std::unique_ptr<wire::Link> link;
    int sweeps = 0;  ///< How many keepers have been sent to clean up after one that died.
    std::optional<OldKeeper> old;
    os::Subscription timer;
  };

  std::string path_of(protocol::AttemptId id) const;
  void adopt(const std::string& path);
  void adopt_old(OldKeeper keeper);
  void check_old(LocalAttempt& local);
  Result<void> start_keeper(LocalAttempt& local, std::string_view briefing);
  bool attach(LocalAttempt& local);
  void refuse_command(protocol::AttemptId id, const std::string& token);
  void on_frame(LocalAttempt& local, std::string_view frame);
  void on_keeper_gone(LocalAttempt& local);
  void sweep(LocalAttempt& local, Duration pause);
  void conclude(LocalAttempt& local, protocol::Outcome outcome);
  bool is_old(protocol::AttemptId id) const;
  bool pass_on(protocol::AttemptId id, const protocol::ToAgent& message);

  os::EventLoop& loop_;
  os::Children& children_;
  std::string folder_;
  NodeFacts node_;
  Tell tell_;
  std::map<protocol::AttemptId, LocalAttempt> attempts_;
  std::optional<protocol::Lease> lease_;
};

}  // namespace muster::agent
