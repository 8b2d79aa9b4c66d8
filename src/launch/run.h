#pragma once

#include <functional>
#include <optional>
#include <set>

#include "launch/control.h"
#include "launch/exchange.h"
#include "launch/hang_watch.h"
#include "launch/input_source.h"
#include "launch/name_service.h"
#include "launch/output_sink.h"
#include "launch/output_tails.h"
#include "launch/run_recorder.h"
#include "launch/spawner.h"

namespace muster::launch {

/// As long as Slurm and PBS usually leave between SIGTERM and SIGKILL.
inline constexpr Duration kGraceAfterSignal = 30s;

/// kGraceAfterSignal, or longer in a batch job that has been granted time to checkpoint.
Duration grace_after_signal();

/// The ranks' life, from the end of the roll call until the last host has cleaned up after them.
class Run {
 public:
  struct Context {
    os::EventLoop& loop;
    const model::Launch& launch;
    const Plan& plan;
    HostPool& pool;
    OutputSink& output;
    InputSource& input;
    const verdict::ReadLog& read_log;
  };

  /// Starts the ranks on `hosts`. `on_over` must not destroy the run.
  Run(const Context& context, const std::vector<HostId>& hosts, std::uint32_t ranks,
      std::function<void()> on_over);
  ~Run();

  void on_message(HostId from, wire::Message message);
  void on_lost(HostId host, const std::string& how);
  void on_request_answered() { spawner_.retry(); }

  void forward(int signal);

  /// Forwards `signal`, unless an earlier interruption has, and stops the ranks after `grace`.
  void interrupt(verdict::Interruption why, int signal, std::optional<Duration> grace);

  void kill();

  /// Once the run is over, adds to its record the files that a failed rank has just written.
  void fetch_files(ProcessId process, std::function<void()> on_done);
  void on(wire::FilesFound found);

  const verdict::RunRecord& record() const { return recorder_.record(); }

 private:
  std::vector<HostId> place_ranks(const std::vector<HostId>& hosts, std::uint32_t ranks) const;
  void forward_input(const std::vector<HostId>& host_of_rank);
  wire::Layout start_world(wire::StartWorld world, const std::vector<HostId>& host_of_rank,
                           std::vector<std::uint32_t> program_sizes,
                           std::optional<ProcessId> parent);
  std::optional<wire::Layout> start_spawned(HostId asker, const wire::Spawn& spawn,
                                            const std::vector<HostId>& hosts);
  void watch_for_hang();
  void on_output(HostId from, wire::Output output);
  void on_report(HostId from, const verdict::RankReport& report);
  void limit_the_rest(ProcessId ended);
  void on_shepherd_signalled(HostId from, int signal);
  void send_all(const Outbox& outbox);
  void stop_in(RunRecorder::StopIn delay);
  bool has_victim_failed_first() const;
  void finish(Duration grace);
  void name_stragglers();
  void on_finished(HostId host);
  void end();

  Context context_;
  std::function<void()> on_over_;
  Worlds worlds_;
  Exchange exchange_;
  NameService names_;
  Spawner spawner_;
  RunRecorder recorder_;
  OutputTails tails_;
  Sampler sampler_;
  ControlServer control_;
  std::optional<HangWatch> hang_watch_;
  std::set<HostId> unfinished_;  ///< Hosts that have had ranks, and have not cleaned up.
  std::set<std::string> topics_shown_;
  bool is_suspended_ = false;
  bool is_finishing_ = false;
  bool discards_output_ = false;
  std::function<void()> on_files_;
  os::Subscription files_timer_;
  os::Subscription failure_timer_;
  os::Subscription grace_timer_;
  os::Subscription rest_timer_;
  os::Subscription straggler_timer_;
};

}  // namespace muster::launch
