#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>

#include "shepherd/stacks/query.h"
#include "shepherd/stacks/tracee.h"
#include "verdict/stacks.h"

namespace muster::shepherd::stacks {

/// Finds out whether a rank is making progress. A thread that waits in an MPI call spins, so its
/// CPU time says nothing, and equal stacks could be a loop that keeps making the same call. The
/// proof is a breakpoint on the call's return address. Every other thread is judged by its CPU
/// time.
class Progress {
 public:
  /// Takes the rank's stack, and starts watching.
  Progress(const StackQuery::Target& target, const StackQuery& query);

  /// Whether a thread has come out of its MPI call. Cheap, and to be called often.
  bool left_mpi_call();

  bool is_in_mpi_call() const { return !threads_in_mpi_.empty(); }

  /// Whether any other thread has used the CPU, or a process has come or gone.
  bool used_cpu() const;

  verdict::RankSample sample(bool working) const;

 private:
  struct Usage {
    std::map<pid_t, std::uint64_t> nanoseconds;  ///< By thread.
    std::uint64_t children_ticks = 0;
  };

  void inspect(pid_t process, bool follow_mpi_calls);
  Usage read_usage() const;

  StackQuery::Target target_;
  Duration watch_;
  verdict::Stack stack_;
  int stack_merit_ = 0;
  bool uncertain_ = false;
  std::set<pid_t> threads_in_mpi_;
  std::list<Tracee> followed_;
  Usage at_start_;
};

}  // namespace muster::shepherd::stacks
