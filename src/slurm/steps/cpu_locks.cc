#include "slurm/steps/cpu_locks.h"

#include <fcntl.h>

#include <cerrno>
#include <numeric>

#include "os/files.h"

namespace muster::slurm {

StepLocks::StepLocks(const std::string& path) {
  if (auto file = os::open_file(path, O_RDWR)) file_ = std::move(*file);
}

bool StepLocks::set(int type, off_t first, off_t count, bool waits) const {
  flock range{static_cast<short>(type), SEEK_SET, first, count};
  // A file system that has no locks must not keep a step waiting for ever.
  return fcntl(file_.get(), waits ? F_OFD_SETLKW : F_OFD_SETLK, &range) == 0 ||
         (errno != EAGAIN && errno != EACCES);
}

Result<std::optional<schedule::StepLayout>> StepLocks::claim(
    const schedule::StepRequest& step, const model::JobSpec& job,
    std::span<const dialect::NodeShare> allocation) {
  // Byte 0 lets one step at a time take all that is free, and give back what it does not need.
  set(F_WRLCK, 0, 1, /*waits=*/true);
  std::vector<std::vector<off_t>> taken;
  std::vector<std::uint32_t> free_cpus;
  off_t first = 1;
  for (const dialect::NodeShare& share : allocation) {
    std::vector<off_t>& bytes = taken.emplace_back();
    const bool has_all = set(F_WRLCK, first, share.cpus);
    for (std::uint32_t i = 0; i < share.cpus; ++i, ++first) {
      if (has_all || set(F_WRLCK, first, 1)) bytes.push_back(first);
    }
    free_cpus.push_back(static_cast<std::uint32_t>(bytes.size()));
  }
  auto layout = lay_out_step(step, job, allocation, free_cpus);
  for (std::size_t i = 0; i < taken.size(); ++i) {
    const std::size_t kept = layout && *layout ? (*layout)->shares[i].cpus : 0;
    if (kept < taken[i].size()) set(F_UNLCK, taken[i][kept], taken[i].back() - taken[i][kept] + 1);
  }
  set(F_UNLCK, 0, 1);
  return layout;
}

}  // namespace muster::slurm
