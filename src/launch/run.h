#pragma once

#include <functional>
#include <optional>
#include <set>

#include "launch/control.h"
#include "launch/exchange.h"
#include "launch/hang_watch.h"
#include "launch/input_source.h"
#include "launch/names.h"
#include "launch/output_sink.h"
#include "launch/spawner.h"
#include "launch/tally.h"

namespace muster::launch {

/// As long as Slurm and PBS usually leave between SIGTERM and SIGKILL.
inline constexpr Duration kPatienceAfterSignal = 30s;

/// That, or longer in a batch job that has been granted time to checkpoint.
Duration patience_after_signal();

/// The ranks' life, from the end of the roll call until the last host has cleaned up after them.
class Run {
 public:
  struct Surroundings {
    os::EventLoop& loop;
    const request::Launch& launch;
    const Plan& plan;
    Fleet& fleet;
    OutputSink& output;
    InputSource& input;
  };

  /// Starts the ranks on `hosts`. `on_over` must not destroy the run.
  Run(const Surroundings& surroundings, const std::vector<HostId>& hosts, std::uint32_t ranks,
      std::function<void()> on_over);
  ~Run();

  void on_message(HostId from, wire::Message message);
  void on_lost(const RollCall::HostLost& lost, const std::string& how);
  void on_summoned() { spawner_.retry(); }

  void forward(int signal);

  /// Forwards `signal`, unless an earlier interruption has, and stops the ranks after `patience`.
  void interrupt(verdict::Interruption why, int signal, std::optional<Duration> patience);

  void kill();

  const verdict::RunRecord& record() const { return tally_.record(); }

 private:
  wire::Layout start_world(wire::StartWorld world, const std::vector<HostId>& host_of_rank,
                           std::vector<std::uint32_t> program_sizes,
                           std::optional<ProcessId> parent);
  std::optional<wire::Layout> start_spawned(HostId asker, const wire::Spawn& spawn,
                                            const std::vector<HostId>& hosts);
  void watch_for_hang();
  void on_output(HostId from, wire::Output output);
  void on_report(HostId from, const verdict::RankReport& report);
  void on_shepherd_signalled(HostId from, int signal);
  void post(const Letters& letters);
  void stop_in(Tally::StopIn delay);
  void finish(Duration grace);
  void name_laggards();
  void on_finished(HostId host);

  Surroundings around_;
  std::function<void()> on_over_;
  Worlds worlds_;
  Exchange exchange_;
  Names names_;
  Spawner spawner_;
  Tally tally_;
  Sampler sampler_;
  ControlServer control_;
  std::optional<HangWatch> hang_watch_;
  std::set<HostId> unfinished_;  ///< Hosts that have had ranks, and have not cleaned up.
  std::set<std::string> topics_shown_;
  bool is_suspended_ = false;
  bool is_finishing_ = false;
  bool discards_output_ = false;
  os::Subscription failure_timer_;
  os::Subscription patience_timer_;
  os::Subscription laggard_timer_;
};

}  // namespace muster::launch
