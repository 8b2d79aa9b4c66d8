#pragma once

#include <cstdint>
#include <string>

#include "base/environment.h"
#include "shepherd/rank_places.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// Where a rank finds its PMI socket. Wrapper scripts take the low numbers for their own use.
inline constexpr int kPmiFd = 21;

std::string directory_of(const wire::Job& job, const model::Program& program);

/// The job's variables, this host's own, and the program's.
Environment environment_of(const wire::Job& job, const model::Program& program);

/// Adds what Muster tells a rank, and what makes each MPI library find us. Settings of the
/// libraries that the user has made are left alone. `is_crowded` if there are more ranks than
/// cores.
void add_rank_variables(Environment& environment, const wire::Job& job, const LocalWorld& world,
                        const RankPlace& place, const std::string& scratch_directory,
                        bool is_crowded);

/// Leaves only the GPUs at these positions visible. Gives the variables that it has set.
Environment keep_gpus(Environment environment, const resource::Gpus& all,
                      const resource::GpuPositions& kept);

}  // namespace muster::shepherd
