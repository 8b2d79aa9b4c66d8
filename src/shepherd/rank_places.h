#pragma once

#include "resource/share.h"
#include "wire/messages.h"

namespace muster::shepherd {

/// Where one of this host's ranks stands, and what it gets.
struct RankPlace {
  ProcessId process;
  std::uint32_t program = 0;  ///< Its position among the world's.
  std::uint32_t local_rank = 0;
  resource::CpuSet cpus;                       ///< Empty if it is not bound.
  std::vector<std::uint32_t> memory_nodes;     ///< Empty for any.
  std::optional<resource::GpuPositions> gpus;  ///< Nothing for all.
};

/// This host's part of a world.
struct LocalWorld {
  std::string host;
  std::uint32_t host_number = 0;
  std::uint32_t world_size = 0;
  std::vector<RankPlace> ranks;
  std::string rank_list;          ///< "4,5,6,7"
  std::size_t cpus_promised = 0;  ///< To all of them together.
  std::optional<Error> problem;   ///< Why they cannot be bound as the job asks.
};

/// Only the first world is bound, since spawned ranks come and go beside it.
LocalWorld place_ranks(const wire::Job& job, const wire::Layout& layout, const std::string& host,
                       const resource::Hardware& hardware);

}  // namespace muster::shepherd
