#pragma once

#include "agent/attempt_file.h"

namespace muster::agent {

/// Writes the script, and the lists of the job's nodes and GPUs, beside the attempt's file. They
/// belong to the job's user.
Result<void> write_script(const Assignment& assignment, std::string_view script);

void remove_script(const Assignment& assignment);

}  // namespace muster::agent
