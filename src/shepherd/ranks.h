#pragma once

#include <functional>
#include <map>
#include <optional>

#include "os/leftovers.h"
#include "shepherd/cleanup.h"
#include "shepherd/context.h"
#include "shepherd/host_check.h"
#include "shepherd/memory_kills.h"
#include "shepherd/pmi/sockets.h"
#include "shepherd/pmix/gateway.h"
#include "shepherd/rank_files.h"
#include "shepherd/rank_input.h"
#include "shepherd/rank_output.h"
#include "shepherd/rank_places.h"
#include "shepherd/stacks/observer.h"

namespace muster::shepherd {

/// The job's processes on this host: it starts them, serves them, and reports how each one ends.
class Ranks {
 public:
  Ranks(const Context& context, HostCheck check);

  /// Takes any message from the leader that is about ranks.
  void on(const wire::Message& message);

  void signal(int signal);

  /// Stops every process while the leader is out of reach, and lets them go on.
  void stand_still();
  void go_on();

  /// The leader is gone: ends everything quickly, and calls back without waiting for the output.
  void abandon(std::function<void()> on_done);

 private:
  struct Running {
    pid_t pid = 0;
    std::uint32_t world_size = 0;
    os::FileSearch files;
    verdict::RankReport report;
    std::optional<os::Process> epilog;
    bool was_told_to_stop = false;
  };

  void add_world(const wire::StartWorld& world);
  void start_world(const wire::StartWorld& world, const LocalWorld& local);
  os::Process process_of(const model::Program& program, const std::string& known_path,
                         const RankPlace& place) const;
  void show_binding(const RankPlace& place) const;
  void start_rank(os::Process process, const LocalWorld& world, const RankPlace& place);
  Result<os::Fd> open_input(const LocalWorld& world, ProcessId id, const std::string& directory);
  void on_late_reader(ProcessId process);
  Result<pid_t> spawn(os::Process process, ProcessId id);
  void from_server(const wire::Message& message);
  void on_client_event(const wire::ClientEvent& event);
  void on_mpi_seen(ProcessId process);
  void on_exit(ProcessId process, ExitStatus status);
  void report(Running& rank);
  std::map<pid_t, ProcessId> by_pid() const;
  void look_for_pile_up(Duration next_look, bool was_seen = false);
  void finish(wire::Finish request);
  void send_rest_of_output();
  bool has_cleaned_up() const { return phase_ == Phase::kSendingRest || phase_ == Phase::kOver; }

  const Context& context_;
  HostCheck check_;
  Cleanup cleanup_;
  MemoryKills memory_kills_;
  RankOutput output_;
  RankFiles files_;
  RankInput input_;
  pmi::Sockets pmi_;
  pmix::Gateway pmix_;
  stacks::Observer observer_;
  std::map<ProcessId, Running> running_;
  std::set<WorldId> worlds_in_mpi_;
  enum class Phase { kRunning, kEnding, kSendingRest, kOver } phase_ = Phase::kRunning;
  os::Subscription pile_up_timer_;
  std::vector<pid_t> stopped_;  ///< By `stand_still`.
  std::optional<os::LeftoverWait> leftovers_;
};

}  // namespace muster::shepherd
