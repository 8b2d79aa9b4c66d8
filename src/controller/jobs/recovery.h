#pragma once

#include "controller/jobs/attempts.h"

namespace muster::controller {

/// Brings a queue that was restored from a backup up to date with what the nodes have run since.
///
/// At first it only collects their recollections, and no job is started, thawed or submitted. When
/// all have answered, or half of `lost_after` has passed, it adopts the latest attempt of each job.
/// Jobs from the backup then wait for any node that is still missing, since it may be running them.
class Recovery {
 public:
  Recovery(const config::Config& config, ClusterState& state, Nodes& nodes, Attempts& attempts)
      : config_(config), state_(state), nodes_(nodes), attempts_(attempts) {}

  bool is_collecting() const { return state_.cluster().is_recovering; }

  /// Refuses an agent that has served another queue, or a later state of this one.
  Result<void> admit(const protocol::Hello& hello) const;

  /// Asks for the host's recollection, if one is needed. Its Hello is then set aside.
  bool recalls(const std::string& host, const protocol::Hello& hello);

  /// Whether the host has been asked, and has yet to be greeted.
  bool awaits(const std::string& host) const { return recalled_.contains(host); }

  void collect(const std::string& host, const protocol::Recollection& recollection);

  /// Each says whether the pending jobs must be looked at afresh.
  bool finish_with(const std::string& host, Instant now);
  bool on_tick(Duration period, Instant now);

 private:
  struct Found {
    protocol::StartAttempt start;
    std::optional<protocol::Outcome> outcome;
  };

  void keep_latest(Found found);
  Strings missing_nodes() const;
  void skip_ids();
  std::size_t adopt_all(const std::function<bool(const Found&)>& is_wanted, Instant now);
  bool adopt(const Found& found, Instant now);
  void stop_collecting(Instant now);
  bool stop_waiting_for(const std::function<bool(const std::string&)>& is_settled);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Attempts& attempts_;
  std::set<std::string> recalled_;
  std::set<std::string> heard_;
  std::map<JobId, Found> found_;
  JobId highest_{};
  Duration waited_{};
};

}  // namespace muster::controller
