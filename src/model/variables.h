#pragma once

#include "base/environment.h"
#include "base/text.h"

/// Which of the caller's environment variables reach the ranks.
namespace muster::model {

/// All but the variables that describe this host, and those of an enclosing launcher, which would
/// mislead the MPI library about the job's layout.
Environment variables_for_all_hosts(const Environment& caller);

/// Those that describe this host, such as CUDA_VISIBLE_DEVICES. Each host supplies its own.
Environment variables_of_this_host(const Environment& environment);

/// The names of those that tell a rank who it is, which GPUs it has, and how to find the others.
Strings names_for_a_rank(const Environment& environment);

}  // namespace muster::model
