#pragma once

#include "model/usage.h"
#include "resource/topology.h"
#include "verdict/stacks.h"

/// What a node sees when it watches its part of a running job for a few seconds. A share is a
/// fraction of that time.
namespace muster::verdict {

/// A thread that wanted a CPU for much of the time.
struct BusyThread {
  double running = 0;
  double queued = 0;  ///< It was ready to run, and another thread had the CPU.
  resource::CpuSet allowed;
  std::uint32_t last_cpu = 0;
  MUSTER_FIELDS({1, running}, {2, queued}, {3, allowed}, {4, last_cpu})
};

/// What many looks at a task's stack have shown.
struct StackLooks {
  std::uint32_t looks = 0;
  std::uint32_t looks_waiting = 0;  ///< For the other ranks, as in MPI or a collective.
  bool stayed_in_call = false;  ///< It never left one such call, and its other threads were idle.
  bool left_call = false;
  Stack stack;  ///< Where it was most often.
  MUSTER_FIELDS({1, looks}, {2, looks_waiting}, {3, stayed_in_call}, {4, left_call}, {5, stack})
};

struct TaskProbe {
  model::TaskName name;
  std::string program;
  double cpus = 0;         ///< How many it kept busy.
  double system_cpus = 0;  ///< The part of that which was in the kernel.
  std::vector<BusyThread> busy_threads;
  double blocked = 0;        ///< The share for which a thread waited in the kernel, as for a disk.
  std::string blocked_file;  ///< The file that it waited for most often, if that is known.
  bool is_stopped = false;   ///< By a signal or a debugger.
  bool is_new = false;       ///< It began while it was watched.
  bool has_terminal = false;
  double bytes_a_second = 0;  ///< Through files, pipes and sockets.
  double major_faults_a_second = 0;
  std::uint64_t swapped_bytes = 0;
  StackLooks stacks;
  MUSTER_FIELDS({1, name}, {2, program}, {3, cpus}, {4, busy_threads}, {5, blocked},
                {6, blocked_file}, {7, is_stopped}, {8, bytes_a_second}, {9, major_faults_a_second},
                {10, swapped_bytes}, {11, stacks}, {12, system_cpus}, {13, is_new},
                {14, has_terminal})
};

/// How fast the CPUs were on which the job ran. Each is zero where the kernel does not say.
struct CpuSpeed {
  double stolen = 0;  ///< The share that a hypervisor took.
  std::uint64_t khz = 0;
  std::uint64_t capped_khz = 0;
  std::uint64_t full_khz = 0;
  std::uint64_t throttlings = 0;
  MUSTER_FIELDS({1, stolen}, {2, khz}, {3, capped_khz}, {4, full_khz}, {5, throttlings})
};

struct NodeProbe {
  static constexpr std::string_view kKind = "node-probe";
  std::string node;
  bool has_answered = false;
  std::uint32_t cores = 0;  ///< The job's.
  std::uint32_t gpu_count = 0;
  std::vector<TaskProbe> tasks;
  std::vector<model::GpuUsage> gpus;  ///< Those that could be measured.
  CpuSpeed speed;
  MUSTER_FIELDS({1, node}, {2, has_answered}, {3, cores}, {4, gpu_count}, {5, tasks}, {6, gpus},
                {7, speed})
};

}  // namespace muster::verdict
