#pragma once

#include <map>

#include "agent/meter/order.h"
#include "os/process_table.h"

namespace muster::agent {

struct JobProcess {
  pid_t pid = 0;
  os::ProcessStatus status;
  model::TaskName task;
};

/// The processes of each task, the oldest first.
using TaskProcesses = std::map<model::TaskName, std::vector<JobProcess>>;

/// Reads the variables by which Muster, Slurm, Hydra, Open MPI and torchrun give a rank its number.
model::TaskName task_named_in(std::string_view environment);

/// A process that names no rank is of its parent's task. One with other ranks below it is a
/// launcher, whatever it has inherited, and counts with the script.
TaskProcesses sort_into_tasks(std::vector<JobProcess> processes);

/// The name of the task's main process.
std::string program_of(const std::vector<JobProcess>& processes);

/// Finds a job's processes on this node, whichever launcher has started them.
class Census {
 public:
  explicit Census(const MeterOrder& order) : order_(order) {}

  TaskProcesses take();

 private:
  const MeterOrder& order_;
  std::map<pid_t, JobProcess> known_;  ///< An environment is large, and is read once.
};

}  // namespace muster::agent
