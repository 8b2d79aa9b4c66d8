#pragma once

#include <functional>

#include "cli/shim/shim.h"
#include "os/fd.h"
#include "request/dialect/order.h"

namespace muster::cli {

/// What an Allocation's job has for a command, by which listings tell it from a batch job.
inline constexpr std::string_view kAllocationCommand = "(interactive)";

/// Gives this process, and so its children, the variables of a running job of ours.
Result<void> enter_job(client::Client& cluster, const store::JobRecord& job);

/// A job that does nothing but hold its nodes, for salloc, srun and qsub -I. It is cancelled if
/// this process dies, however that happens.
class Allocation {
 public:
  enum class News { kSubmitted, kWaiting };

  /// Returns once the job has its nodes. Gives up after `patience`, if there is one.
  static Result<Allocation> obtain(const Shim& shim, client::Client& cluster, request::Order order,
                                   std::optional<Duration> patience,
                                   const std::function<void(News, JobId)>& tell);

  const store::JobRecord& job() const { return job_; }

  /// As `enter_job`, and so that our steps share the job's CPUs.
  Result<void> enter();

  /// Ends the job, as completed or as failed.
  void release(bool succeeded);

 private:
  explicit Allocation(client::Client& cluster) : cluster_(&cluster) {}
  Result<void> guard(JobId id);
  Result<client::JobView> look(JobId id);

  client::Client* cluster_;
  store::JobRecord job_;
  os::Fd lifeline_;
  os::Fd lock_file_;
};

}  // namespace muster::cli
