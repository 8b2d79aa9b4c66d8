#pragma once

#include <map>

#include "controller/health/incidents.h"
#include "controller/health/job_failures.h"
#include "controller/health/pacer.h"
#include "controller/power/power.h"
#include "protocol/cluster_calls.h"

namespace muster::controller {

/// Manages the cluster's health. From the hosts' readings it keeps each one's faults, merges them
/// into incidents, reacts, undoes each reaction when its cause has gone, and writes all that in the
/// log. Does no I/O and reads no clock. Faults and reactions are saved, so a restart repeats no
/// alert and thaws no job.
class HealthManager {
 public:
  HealthManager(const config::Config& config, ClusterState& state, Nodes& nodes, Attempts& attempts,
                Power& power);

  /// Call after the configuration has changed.
  void configure();

  void on_hello(const std::string& name, const protocol::Hello& hello, Instant now);
  void on_disconnected(const std::string& name, Duration quiet_for);
  void on_pace_failed(const std::string& name, const protocol::PaceFailed& failed);

  /// Each says whether a job might now be able to start.
  bool on_health(const std::string& name, const protocol::HealthStatus& health, Instant now);
  bool on_tick(Duration period, Instant now);

  /// Call before an administrator's drain or resumption takes effect.
  void before_marking(const protocol::MarkNodes& call, UserId by, Instant now);

  /// Call when these running jobs have been suspended or resumed.
  void review_paces(std::span<const JobId> jobs, Instant now) {
    for (const JobId job : jobs) pacer_.watch(job);
    react(now);
  }

  /// A launch has had to do without this node. Says whether it will be checked for that.
  bool suspect(const std::string& name, JobId job);

  std::vector<protocol::NodeView> with_health(std::vector<protocol::NodeView> views) const;
  std::vector<protocol::HostHealth> hosts() const;

 private:
  using Reading = health::Reading;
  using Need = health::Need;
  using Level = model::LogEntry::Level;

  /// What is known of one host. Each Duration that names a moment is a reading of `clock_`.
  struct HostState {
    std::string name;
    std::optional<NodeId> node;  ///< Empty for a login host.
    store::HealthRecord saved;   ///< Saved when more than the wording of a fault changes.

    bool is_connected = false;
    bool makes_checks = false;
    Duration last_heard{};  ///< When its checks last reported, or it was disconnected.
    std::vector<Reading> readings;
    std::map<JobId, std::uint64_t> bytes_a_second;
    std::map<JobId, std::string> stalled_jobs;
    Duration offset{};  ///< How far its clock is ahead of ours.
    std::uint32_t times_off = 0;
    std::optional<Reading> slowness;
    std::optional<Reading> black_hole;
    Duration black_hole_found{};

    Duration last_unfit{};      ///< When it last deserved its drain.
    Duration last_hot{};        ///< When it was last hot enough for its heat level.
    bool was_returned = false;  ///< Its drain has been undone, and the scheduler is yet to hear.
    std::optional<Duration> last_switched_off;
    std::optional<Duration> last_suspected;

    const Reading* reading(std::string_view check, std::string_view subject = "") const;
    Need need_of(std::string_view check) const;
    bool is_pending() const;
  };

  // These find what is wrong, and are in health_manager.cc.
  void take(HostState& host, const protocol::HealthStatus& health, Instant now);
  void compare_speeds();
  std::vector<Reading> own_readings(const HostState& host) const;
  bool is_stale(const HostState& host) const;
  bool is_current(const HostState& host) const { return host.is_connected && !is_stale(host); }
  void update_faults(HostState& host);
  void on_attempt_over(const model::Job& job, Instant now);
  std::vector<protocol::CheckView> checks_of(const HostState& host) const;
  void send_watch(const HostState& host);
  void save(const HostState& host) { state_.edit_node(host.name).health = host.saved; }

  // These act on it, and are in reactions.cc.
  bool react(Instant now);
  void announce(const Incidents::Notice& notice, Instant now);
  std::string consequence_of(const Incident& incident) const;
  std::string fastest_writers(const Incident& incident) const;
  void update_heat(HostState& host, Need room, Instant now);
  void update_drain(HostState& host);
  std::map<JobId, Pacer::Wanted> review_stalls(Instant now);
  bool is_reached_by_any(const std::string& mount) const;
  void update_reboot(HostState& host, Instant now);
  bool is_worth_rebooting(const HostState& host, const std::string& key,
                          const Reading& fault) const;
  bool update_hold(HostState& host);
  std::size_t cap() const { return config_.health.cap(nodes_.size()); }

  /// Hosts with the same text in one review share an entry.
  void log_for(const HostState& host, std::string topic, std::string text,
               Level level = Level::kInfo) {
    log_batches_[{level, std::move(topic), std::move(text)}].push_back(host.name);
  }

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Attempts& attempts_;
  Power& power_;
  Pacer pacer_{state_, nodes_, attempts_};
  Incidents incidents_;
  BlackHoles black_holes_;
  std::map<std::string, HostState> hosts_;
  std::map<std::tuple<Level, std::string, std::string>, Strings> log_batches_;
  Duration clock_{};  ///< The sum of our ticks, so that a clock that is set changes nothing.
  bool has_new_speeds_ = false;
};

}  // namespace muster::controller
