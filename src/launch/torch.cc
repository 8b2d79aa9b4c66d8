#include "launch/torch.h"

#include <algorithm>
#include <string>
#include <utility>

#include "os/self.h"

namespace muster::launch {

void add_torch_variables(Environment& inherited, const model::Launch& launch) {
  // What a script has set for torchrun would name a host that we may have to replace.
  inherited.erase("MASTER_ADDR");
  inherited.erase("MASTER_PORT");
  // Otherwise rank 0 would not serve the rendezvous, but wait for torchrun to do so.
  inherited["TORCHELASTIC_USE_AGENT_STORE"] = "False";
  // Libraries tell by this that the workers have been started, and start none of their own.
  inherited["TORCHELASTIC_RUN_ID"] = os::random_hex(16);
  inherited["TORCHELASTIC_MAX_RESTARTS"] = std::to_string(launch.restarts);
  inherited["ROLE_NAME"] = "default";
  inherited.try_emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
  // torchrun starts Python with -u. Output that waits in a buffer would look like a hang.
  inherited.try_emplace("PYTHONUNBUFFERED", "1");
}

std::vector<HostId> TorchHosts::on_offer(HostId host, const wire::TorchOffer& offer) {
  addresses_[host] = offer.rendezvous;
  has_seen_gpus_ = has_seen_gpus_ || offer.gpus != 0;
  if (offer.gpus == 0 && !plan_.roll_call.capacities[number(host)]) without_gpus_.push_back(host);
  return has_seen_gpus_ ? std::exchange(without_gpus_, {}) : std::vector<HostId>{};
}

std::uint32_t TorchHosts::capacity_of(HostId host, const wire::Checked& answer) const {
  if (answer.torch.gpus != 0) return answer.torch.gpus / plan_.gpus_per_rank;
  const auto allotted = plan_.capacities_without_gpus.find(plan_.name_of(host));
  return allotted != plan_.capacities_without_gpus.end() ? allotted->second : answer.capacity;
}

os::Address TorchHosts::rendezvous(std::span<const HostId> host_of_rank) const {
  os::Address address = addresses_.at(host_of_rank.front());
  const auto other = std::ranges::find_if(host_of_rank, [&](HostId host) {
    return host != host_of_rank.front() && !addresses_.at(host).ip.empty();
  });
  const bool is_alone =
      std::ranges::count(host_of_rank, host_of_rank.front()) == std::ssize(host_of_rank);
  // A host that gave no address is the one that we run on.
  if (address.ip.empty() && other != host_of_rank.end())
    address.ip = os::route_to(addresses_.at(*other).ip).own_ip;
  // A laptop's other addresses come and go.
  if (is_alone || address.ip.empty()) address.ip = "127.0.0.1";
  return address;
}

}  // namespace muster::launch
