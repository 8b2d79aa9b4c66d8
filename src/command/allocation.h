#pragma once

#include <functional>

#include "command/shim.h"
#include "dialect/request.h"
#include "os/fd.h"

namespace muster::command {

/// Gives this process, and so its children, the variables of a running job of ours. They need the
/// file that it gives to stay open.
Result<os::Fd> enter_job(client::Client& cluster, const model::Job& job);

/// A job that does nothing but hold its nodes, for salloc, srun and qsub -I. It is cancelled if
/// this process dies, however that happens.
class InteractiveJob {
 public:
  enum class Progress { kSubmitted, kWaiting };

  /// Returns once the job has its nodes. Gives up after `patience`, if there is one.
  static Result<InteractiveJob> obtain(const Shim& shim, client::Client& cluster,
                                       dialect::Request request, std::optional<Duration> patience,
                                       const std::function<void(Progress, JobId)>& tell);

  const model::Job& job() const { return job_; }

  /// As `enter_job`.
  Result<void> enter();

  /// For a command that runs on this host. The keepers make the folder only on the job's nodes.
  void make_tmpdir_here();

  /// Ends the job, as completed or as failed.
  void release(bool succeeded);

 private:
  explicit InteractiveJob(client::Client& cluster) : cluster_(&cluster) {}
  Result<void> guard(JobId id);
  Result<protocol::JobView> look(JobId id);

  client::Client* cluster_;
  model::Job job_;
  os::Fd lifeline_;
  os::Fd contact_file_;
  std::string tmpdir_;  ///< Empty unless we made it.
};

/// The request for a job that has no script.
dialect::Request as_allocation(dialect::Request request);

}  // namespace muster::command
