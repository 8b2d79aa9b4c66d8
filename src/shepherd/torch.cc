#include "shepherd/torch.h"

#include <algorithm>

#include "os/network.h"
#include "os/self.h"

namespace muster::shepherd {

std::string address_of_own_name() {
  const os::Addresses named = os::look_up(os::host_name(), 0);
  const bool is_usable = !named.empty() && !named.front().is_loopback() &&
                         std::ranges::count(os::own_addresses(0), named.front()) != 0;
  return is_usable ? named.front().ip : "";
}

std::string address_toward_peer(int socket) {
  const os::Address peer{os::peer_ip(socket)};
  const std::string own = os::route_to(peer.ip).own_ip;
  return peer.is_loopback() || own == peer.ip ? "" : own;
}

Environment torch_defaults(const wire::Job& job, const wire::StartWorld& world,
                           const LocalWorld& local, const std::string& named_ip) {
  Environment defaults{{"MASTER_ADDR", world.rendezvous->ip},
                       {"MASTER_PORT", std::to_string(world.rendezvous->port)}};
  if (local.ranks.size() > 1)
    defaults["OMP_NUM_THREADS"] = std::to_string(job.binding.cpus_per_rank);
  if (named_ip.empty() && world.layout.hosts.size() > 1) {
    const std::string interface = os::route_to(world.rendezvous->ip).interface;
    if (!interface.empty()) defaults["GLOO_SOCKET_IFNAME"] = interface;
  }
  return defaults;
}

Environment torch_place(const wire::Job& job, const wire::Layout& layout, const LocalWorld& local,
                        const RankPlace& place) {
  const std::string rank = std::to_string(number(place.process.rank));
  const std::string size = std::to_string(local.world_size);
  return {{"RANK", rank},
          {"ROLE_RANK", rank},
          {"WORLD_SIZE", size},
          {"ROLE_WORLD_SIZE", size},
          // Programs take this for their GPU's number, which is 0 if they see only their own.
          {"LOCAL_RANK", std::to_string(place.gpus ? 0 : place.local_rank)},
          {"LOCAL_WORLD_SIZE", std::to_string(local.ranks.size())},
          {"GROUP_RANK", std::to_string(local.host_number)},
          {"GROUP_WORLD_SIZE", std::to_string(layout.hosts.size())},
          {"TORCHELASTIC_RESTART_COUNT", std::to_string(job.restart_count)}};
}

}  // namespace muster::shepherd
