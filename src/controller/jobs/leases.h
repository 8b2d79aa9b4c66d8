#pragma once

#include "controller/jobs/attempts.h"

namespace muster::controller {

/// Grants the nodes their leases, chooses the witnesses, and gives up on a silent node once its
/// lease has surely run out. docs/partitions.md has the argument. Time is counted in ticks, which
/// can only make a silence seem shorter than it was.
class Leases {
 public:
  Leases(const config::Config& config, ClusterState& state, Nodes& nodes, Attempts& attempts);

  /// Call after the configuration has changed.
  void configure();

  /// Call once the node has been told to end its stale attempts, as the lease thaws the others.
  void on_hello(const std::string& name, const protocol::Hello& hello);
  void on_heartbeat(const std::string& name, const protocol::Heartbeat& heartbeat);
  void on_testimony(const std::string& witness, const protocol::Testimony& testimony);
  void on_disconnected(const std::string& name);

  /// Says whether it has given up on a node.
  bool on_tick(Duration period, Instant now);

 private:
  /// A span in which one witness heard nothing from one node.
  struct Silence {
    std::uint64_t mark = 0;
    Duration from{};
    Duration until{};
  };

  /// Each Duration that names a moment is a reading of `clock_`, unless it says otherwise.
  struct Host {
    std::optional<NodeId> node;  ///< Empty for a login host.
    bool is_connected = false;
    os::Addresses addresses;
    Duration sent{};  ///< Its latest Hello or Heartbeat, by its own clock.
    Duration granted{};
    std::uint32_t terms = 0;
    std::map<std::string, Silence> silences;
    std::optional<Duration> witnessed;  ///< When a witness last showed that it had heard the node.
    bool is_logged_as_heard = false;
    bool is_logged_as_waiting = false;
  };

  store::LeaseTerms terms_for(const Host& host) const;
  Duration required_silence() const;
  void grant(const std::string& name, Host& host);
  bool can_witness(const std::string& name, const Host& host) const;
  void choose_witnesses();
  bool holds_jobs(const Host& host) const;
  void inquire();
  static bool has_lapsed(const Host& host, const store::LeaseTerms& terms);
  std::optional<Duration> cut_off_until() const;
  bool review(const std::string& name, Host& host, Instant now);

  const config::Config& config_;
  ClusterState& state_;
  Nodes& nodes_;
  Attempts& attempts_;
  std::map<std::string, Host> hosts_;
  Strings witnesses_;
  bool are_witnesses_stale_ = false;
  Duration clock_{};
  Duration next_inquiry_{};
};

}  // namespace muster::controller
