#pragma once

#include <memory>
#include <optional>
#include <string>

#include "launch/bootstrap/bootstrap.h"
#include "model/hosts.h"
#include "verdict/verdict.h"

namespace muster::launch {

/// The batch job that we run inside. Its members may ask the site's controller, and wait
/// some seconds for the answer, so they are not for use on the event loop.
class EnclosingJob {
 public:
  struct Allocation {
    model::Hosts tasks;  ///< With a slot for each CPU of the tasks that the job asked for.
    model::Hosts cpus;   ///< With one for each CPU that it was given, which may be more.
    std::uint32_t cpus_per_task = 1;
    bool has_idle_cpus = false;  ///< `tasks` is only a default, so a farm should take `cpus`.
  };

  virtual ~EnclosingJob() = default;

  /// "Slurm job 1234".
  virtual std::string name() const = 0;

  virtual Result<Allocation> allocation() const = 0;

  /// Null if the batch system's own launcher is not on the PATH.
  virtual std::unique_ptr<Bootstrap> bootstrap() const = 0;

  /// Whether the batch system would lose sight of a process that started a session of its own.
  virtual bool tracks_by_session() const { return false; }

  /// A warning, if the way that the job was submitted keeps us from surviving a lost node.
  virtual std::optional<std::string> fragility() const { return std::nullopt; }

  /// Why the batch system is ending the job. Nothing if it is not, or will not say.
  virtual std::optional<verdict::Cause> reason_for_end() const = 0;

  /// Where the job stood still just before its time limit, if the batch system saw that.
  virtual std::optional<verdict::Verdict> hang() const { return std::nullopt; }

  /// Tells the batch system of hosts that had to be replaced, if it would want to know.
  virtual void report_replaced(const Strings&) const {}

  /// Says that we can do without hosts, so that losing one need not end the job.
  virtual void outlive_nodes() const {}

  /// Says that a launch has ended, with its verdict if it has failed.
  virtual void report_end(std::optional<std::uint32_t> /*step*/, const verdict::Verdict*) const {}

  /// Says that the machines have failed us, which the script may well hide.
  virtual void report_failure(const verdict::Verdict&) const {}

  /// Sends the job back to the queue, unless that has been done `limit` times. We are soon killed.
  virtual Result<void> requeue_without(const Strings& bad_hosts, std::uint32_t limit) const = 0;
};

/// Null outside any job.
std::unique_ptr<EnclosingJob> find_enclosing_job(const Environment& environment);

std::unique_ptr<EnclosingJob> muster_job(Environment environment);
std::unique_ptr<EnclosingJob> slurm_job(Environment environment);
std::unique_ptr<EnclosingJob> pbs_job(Environment environment);

}  // namespace muster::launch
