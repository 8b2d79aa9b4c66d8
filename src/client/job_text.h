#pragma once

#include "model/job.h"

/// What every front end shows of a job in the same way.
namespace muster::client {

/// "job 12 failed: ...", "job 13 is running".
std::string headline(const model::Job& job, std::string_view reason);

/// Asks the name service once for each user.
const std::string& name_of(UserId user);

/// The job's file for stdout, then that for stderr if it is another.
Strings output_files_of(const model::Job& job);

/// The job's spec, with the hold, the earliest start and the time limit that it has now.
model::JobSpec present_request(const model::Job& job);

}  // namespace muster::client
