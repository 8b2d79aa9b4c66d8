#pragma once

#include <functional>
#include <list>
#include <map>

#include "shepherd/context.h"
#include "shepherd/stacks/query.h"

namespace muster::shepherd::stacks {

/// The shepherd's side of stacks. It hears from libmuster-watch inside the ranks, and runs
/// muster-stack on a rank that is crashing, or on all of them when the leader asks.
class Observer {
 public:
  struct Handlers {
    std::function<std::map<pid_t, ProcessId>()> ranks;
    std::function<void(ProcessId, verdict::Stack)> on_crash;  ///< Called before the rank dies.
    std::function<void(ProcessId)> on_mpi_seen;
  };

  Observer(const Context& context, Handlers handlers);

  /// Has a rank load libmuster-watch, unless the job has turned that off.
  void add_variables(Environment& environment) const;

  /// Answers the leader with RankSamples.
  void sample(const wire::SampleRanks& request);

 private:
  /// A process that waits for us to close its socket.
  struct Caller {
    os::Fd socket;
    pid_t pid = 0;
    std::optional<ProcessId> rank;
    pid_t crashed_thread = 0;
    os::Subscription readable;
  };

  using OnSamples = std::function<void(std::vector<verdict::RankSample>)>;

  void accept();
  void on_note(std::list<Caller>::iterator caller);
  std::optional<ProcessId> rank_of(pid_t process) const;
  void read_next_crash();
  void run(const StackQuery& query, Duration limit, OnSamples on_samples);

  const Context& context_;
  Handlers handlers_;
  std::string socket_name_;
  std::string library_;
  os::Fd listener_;
  os::Subscription acceptable_;
  std::list<Caller> callers_;
  bool reading_crash_ = false;
};

}  // namespace muster::shepherd::stacks
