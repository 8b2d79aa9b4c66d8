#pragma once

#include <span>
#include <vector>

#include "os/fd.h"
#include "request/dialect/step.h"

namespace muster::cli::slurm {

/// Shares a job's CPUs among its steps, by a lock on one byte of a file for each CPU. So a step
/// gives its CPUs back however it ends, and the controller can restart under it.
class StepLocks {
 public:
  /// With no such file, every CPU counts as free.
  explicit StepLocks(const std::string& path);

  /// Takes the CPUs for the step, or gives nothing if too few are free at present.
  Result<std::optional<request::slurm::StepLayout>> claim(
      const request::slurm::StepRequest& step, const request::Job& job,
      std::span<const request::NodeShare> allocation);

 private:
  bool set(int type, off_t first, off_t count, bool waits = false) const;

  os::Fd file_;
};

}  // namespace muster::cli::slurm
