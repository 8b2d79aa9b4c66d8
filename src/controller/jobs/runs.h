#pragma once

#include <functional>
#include <map>
#include <vector>

#include "controller/jobs/lobby.h"

namespace muster::controller {

struct Dispatch {
  std::string node;
  ToAgent message;
};

/// Takes each running job from its nodes' preparation to their release.
///
/// The other nodes are prepared before the first is told to run the script, so one that fails can
/// be replaced with no harm done. A job goes back to the queue only when every seat is released:
/// its node has said so, has rebooted or is off, or the site's grace time has passed. What a node
/// must be told is worked out from the records and its Hello, so a restart loses nothing.
class Runs {
 public:
  Runs(const Config& config, Books& books, Nodes& nodes, Lobby& lobby);

  void start(const schedule::Slot& slot, Instant now);

  /// `summary` is the verdict, if this ends the job.
  void stop(JobId id, store::Stop why, const std::string& summary, Instant now);

  /// Gives a background job its signal and time to checkpoint, and then requeues it.
  void preempt(JobId id, Instant now);
  void on_tick(Instant now);

  void on_hello(NodeId node, const Hello& hello, Instant now);
  void on_report(NodeId node, const Report& report, Instant now);
  void on_down(NodeId node, Instant now);

  /// Takes all that ran on the node to be gone. `how` is as in "n3 is powered off".
  void give_up_on(NodeId node, const std::string& how, Instant now);

  void send(const std::string& node, ToAgent message) {
    outbox_.push_back({node, std::move(message)});
  }
  std::vector<Dispatch> take_outbox() { return std::exchange(outbox_, {}); }

  /// Sees each job when its attempt is over, and may add to its verdict.
  std::function<void(store::JobRecord&, Instant)> before_conclusion = [](auto&, Instant) {};

 private:
  /// What has passed with one seat's node on its present connection.
  struct Talk {
    bool knows_run = false;
    bool is_ready = false;
    bool is_stopping = false;
  };

  struct SeatId {
    JobId job{};
    std::size_t index = 0;
  };

  std::vector<SeatId> seats_on(NodeId node) const;
  NodeId node_of(const store::Seat& seat) const { return *nodes_.find(seat.node); }

  void advance(JobId id, Instant now);
  void launch(const store::JobRecord& job, Instant now);
  void wind_up(const store::JobRecord& job, Instant now);
  void send_start(const store::JobRecord& job, std::size_t seat);

  void release(store::JobRecord& job, std::size_t seat);
  void absorb(store::JobRecord& job, std::size_t seat, const Outcome& outcome, Instant now);
  void lose(store::JobRecord& job, std::size_t seat, const std::string& how, Instant now);
  bool reruns_after_loss(const store::JobRecord& job) const;
  void conclude(store::JobRecord& job, Instant now);
  Duration checkpoint_time(const store::JobRecord& job) const;
  void conclude_failed_start(store::JobRecord& job, Instant now);

  const Config& config_;
  Books& books_;
  Nodes& nodes_;
  Lobby& lobby_;
  std::map<JobId, std::vector<Talk>> talks_;  ///< For each running job.
  std::set<JobId> giving_way_;
  std::vector<Dispatch> outbox_;
};

/// Clears all that belongs to the job's last attempt, and returns it to its old place in the queue.
void send_back(store::JobRecord& job, Books& books, Lobby& lobby, Instant now);

}  // namespace muster::controller
