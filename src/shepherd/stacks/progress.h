#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "shepherd/stacks/query.h"
#include "shepherd/stacks/tracee.h"
#include "shepherd/stacks/unwinder.h"

namespace muster::shepherd::stacks {

/// Finds out whether a rank is making progress. A thread that waits in MPI or CUDA spins, so its
/// CPU time says nothing, and equal stacks could be a loop that keeps making the same call. The
/// proof is a breakpoint on the call's return address. Every other thread is judged by its CPU time
/// and its traffic.
class Progress {
 public:
  /// Takes each rank's stack, which is slow, and only then starts to watch them. A thread that
  /// came to its breakpoint meanwhile would stand there until the last stack was taken.
  static std::list<Progress> start(std::span<const StackQuery::Target> targets,
                                   const StackQuery& query);

  Progress(const StackQuery::Target& target, Duration watch);

  /// Whether a thread has come out of the call that it waited in. Cheap, and to be called often.
  bool left_call();

  bool is_in_call() const { return !waiting_threads_.empty(); }

  /// Whether any other thread has worked, or a process has come or gone.
  bool has_worked() const;

  verdict::RankSample sample(bool working) const;

 private:
  struct ThreadUsage {
    std::optional<std::uint64_t> nanoseconds;
    std::uint64_t bytes = 0;
    bool is_blocked = false;  ///< It waits in the kernel, as for a disk.
  };

  struct Usage {
    std::map<pid_t, ThreadUsage> threads;
    std::uint64_t children_ticks = 0;
  };

  void inspect(pid_t process, bool is_main);
  bool follow(Unwinder& unwinder, pid_t thread);
  bool has_worked(pid_t thread, const ThreadUsage& before, const ThreadUsage& now) const;
  Usage read_usage() const;

  StackQuery::Target target_;
  Duration watch_;
  verdict::Stack stack_;
  int stack_merit_ = 0;
  bool uncertain_ = false;
  std::map<pid_t, std::shared_ptr<Unwinder>> waiting_threads_;
  std::map<pid_t, verdict::ThreadOwner> library_threads_;
  std::list<Tracee> followed_;
  Usage at_start_;
};

}  // namespace muster::shepherd::stacks
