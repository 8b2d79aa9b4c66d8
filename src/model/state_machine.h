#pragma once

#include "model/job_event.h"

namespace muster::model {

/// Makes every change that a job ever undergoes. An event that the job's state does not allow
/// changes nothing, and gives false. Does no I/O, reads no clock and knows no other job.
[[nodiscard]] bool apply(Job& job, const JobEvent& event);

}  // namespace muster::model
