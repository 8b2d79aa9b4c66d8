#pragma once

#include "base/json.h"
#include "client/client.h"
#include "verdict/slow/assessment.h"

/// Looking inside a job.
namespace muster::client {

struct ProfiledJob {
  model::Job job;
  model::Profile profile;
};

Result<ProfiledJob> fetch_profile(Client& cluster, const model::JobName& name);

/// One point of a series, on all the job's nodes together.
struct Rates {
  double cpus = 0;
  double memory_bytes = 0;
  double read_bytes = 0;  ///< In a second, as is the next.
  double written_bytes = 0;
  double gpus = 0;
};

/// Leaves out a last point that is too short to say much.
std::vector<Rates> rates_of(const model::UsageSeries& series);

Json::Object to_json(const ProfiledJob& profiled, Instant now);

/// Each of these has the job's nodes look at it, which takes some seconds.
Result<verdict::Assessment> assess_job(Client& cluster, JobId job);
Result<verdict::JobStacks> stacks_of_job(Client& cluster, const model::JobName& name);

}  // namespace muster::client
