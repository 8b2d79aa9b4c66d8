#pragma once

#include <cstdint>
#include <string>

#include "base/environment.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// Where a rank finds its PMI-1 socket. Wrapper scripts take the low numbers for their own use.
inline constexpr int kPmiFd = 21;

std::string directory_of(const wire::Job& job, const model::Program& program);

/// The job's variables, this host's own, and the program's.
Environment environment_of(const wire::Job& job, const model::Program& program);

struct RankPlace {
  ProcessId process;
  std::uint32_t world_size = 0;
  std::uint32_t local_rank = 0;
  std::uint32_t local_size = 0;
  std::uint32_t host_number = 0;
  std::string host;
  std::string local_ranks;  ///< "4,5,6,7"
  bool crowded = false;     ///< The host has more ranks than cores.
};

/// Adds what Muster tells a rank, and what makes each MPI library find us. Settings of the
/// libraries that the user has made are left alone.
void add_rank_variables(Environment& environment, const wire::Job& job, const RankPlace& place,
                        const std::string& scratch_directory);

}  // namespace muster::shepherd
