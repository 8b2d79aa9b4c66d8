#pragma once

#include <functional>
#include <list>

#include "launch/pool/host_pool.h"
#include "launch/worlds.h"

namespace muster::launch {

/// Serves MPI_Comm_spawn. The roll call brought only the hosts that the first world needed, so a
/// spawn may have to wait while another is fetched.
class Spawner {
 public:
  struct Handlers {
    /// Starts the world and returns its layout. Returns nothing if the job is ending.
    std::function<std::optional<wire::Layout>(HostId asker, const wire::Spawn&,
                                              const std::vector<HostId>&)>
        start;
    std::function<void(const std::string&)> on_refused;
  };

  Spawner(HostPool& pool, const Plan& plan, const Worlds& worlds, Handlers handlers);

  void on(HostId from, const wire::Spawn& spawn);

  /// Tries the waiting spawns again, after a requested host has joined or been given up.
  void retry();

  /// How many ranks the job's hosts have room for: MPI_UNIVERSE_SIZE.
  std::uint32_t universe_size() const;

 private:
  std::vector<Worlds::Offer> offers() const;

  HostPool& pool_;
  const Plan& plan_;
  const Worlds& worlds_;
  Handlers handlers_;
  std::list<std::pair<HostId, wire::Spawn>> waiting_;
};

}  // namespace muster::launch
