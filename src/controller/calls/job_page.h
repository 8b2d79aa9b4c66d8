#pragma once

#include "controller/jobs/reasons.h"

namespace muster::controller {

/// A page stops growing at about this size, so that any reply fits on an agent's link and a client
/// can print as it goes. Only a single job can be larger.
inline constexpr std::size_t kPageBytes = 256 * kKiB;

/// Fills one page of a listing from jobs that come in order of id.
class JobPageBuilder {
 public:
  JobPageBuilder(const protocol::ListJobs& call, const Caller& caller,
                 const store::Archive& archive, Reasons& reasons);

  /// Lists the job if it passes the filter. Gives false, and leaves it out, once the page is full
  /// or has taken as much of the event loop's time as it may.
  bool offer(const model::Job& job, bool is_from_archive);

  Result<protocol::JobPage> finish() && {
    return status_.map([&] { return std::move(page_); });
  }

 private:
  bool is_wanted(const model::Job& job);
  bool join_last_entry(const model::Job& job);
  void add_entry(const model::Job& job);
  void add_earlier_steps(model::Job& shown);

  const protocol::ListJobs& call_;
  const Caller& caller_;
  const store::Archive& archive_;
  Reasons& reasons_;
  Result<void> status_;
  protocol::JobFilter filter_;  ///< Sorted.
  protocol::JobPage page_;
  JobId last_offered_{};
  JobId last_listed_{};
  std::size_t bytes_ = 0;
  std::size_t work_ = 0;
};

/// What a client may see of a job: its current attempt alone, unless it asks for the earlier ones.
model::Job summary_of(const model::Job& job, const protocol::ListJobs& detail,
                      const Caller& caller);

}  // namespace muster::controller
