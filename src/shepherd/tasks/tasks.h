#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>

#include "os/leftovers.h"
#include "shepherd/cleanup.h"
#include "shepherd/context.h"
#include "shepherd/memory_kills.h"
#include "shepherd/tasks/resources.h"
#include "shepherd/tasks/task_pipes.h"

namespace muster::shepherd {

/// Runs a farm's tasks on this host, holds them to their limits, and reports how each ended. A task
/// that is ended along with the farm or the allocation is not reported, and so runs again.
class Tasks {
 public:
  /// Tells the leader what this host has.
  Tasks(const Context& context, std::uint32_t slots, resource::Gpus gpus);

  void on(const wire::Message& message);

  /// Ends every task, for the leader has gone or we must.
  void abandon(std::function<void()> on_done);

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    wire::Needs needs;
    Clock::time_point start;
    pid_t pid = 0;
    bool has_exited = false;
    resource::GpuPositions gpus;
    TaskPipes pipes;
    wire::TaskEnd end;
    os::Subscription limit;
    os::Subscription linger;
    std::optional<os::LeftoverWait> leftovers;
  };

  void start_queued();
  void start(wire::Task task);
  void describe(wire::Task& task, Running& running);
  const std::string& path_of(const std::string& program);
  void watch_output();
  void on_output(TaskId id);
  void check_memory();
  void end_for(TaskId id, wire::TaskEnd::Limit limit);
  void on_exit(TaskId id, ExitStatus status);
  void await_leftovers(TaskId id);
  void conclude(TaskId id);
  void retire(TaskId id);
  void give_back_queued();
  void report();
  void stop(Duration grace, std::function<void()> on_done);
  bool is_held_up() const { return unconfirmed_bytes_ >= context_.job.output_window; }

  const Context& context_;
  Cleanup cleanup_;
  MemoryKills memory_kills_;
  os::Process process_;  ///< Reused, for copying the environment would be a large part of a start.
  Environment environment_;
  resource::Gpus gpus_;
  resource::GpuPositions busy_gpus_;
  std::uint32_t free_slots_;
  std::map<std::string, std::string> paths_;
  std::deque<wire::Task> queue_;
  std::map<TaskId, Running> running_;
  wire::TasksEnded unreported_;
  std::uint64_t unconfirmed_bytes_ = 0;
  Clock::time_point last_start_;
  Clock::time_point last_report_;
  bool is_stopping_ = false;
  os::Subscription soon_;
  os::Subscription memory_timer_;
};

}  // namespace muster::shepherd
