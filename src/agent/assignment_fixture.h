#pragma once

#include "agent/attempt_file.h"

namespace muster::agent {

/// For tests: job 7's part on n1, which has 8 CPUs and 8,000 MiB.
inline protocol::StartAttempt start_of(resource::Amounts wanted, Strings gpu_types = {}) {
  return {.id = {JobId{7}, model::AttemptNumber{1}},
          .user = UserId{1000},
          .allocation = {{.node = "n1", .tasks = 1, .resources = std::move(wanted)}},
          .node = {.cpus = 8, .memory_mib = 8000},
          .gpu_types = std::move(gpu_types)};
}

}  // namespace muster::agent
