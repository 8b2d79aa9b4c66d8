#pragma once

#include <span>
#include <vector>

#include "os/fd.h"
#include "schedule/steps/step_layout.h"

namespace muster::slurm {

/// Shares a job's CPUs among its steps, by a lock on one byte of a file for each CPU. So a step
/// gives its CPUs back however it ends, and the controller can restart under it.
class StepLocks {
 public:
  /// With no such file, every CPU counts as free.
  explicit StepLocks(const std::string& path);

  /// Takes the CPUs for the step, or gives nothing if too few are free at present.
  Result<std::optional<schedule::StepLayout>> claim(const schedule::StepRequest& step,
                                                    const model::JobSpec& job,
                                                    std::span<const dialect::NodeShare> allocation);

 private:
  bool set(int type, off_t first, off_t count, bool waits = false) const;

  os::Fd file_;
};

}  // namespace muster::slurm
