#include "agent/shutdown.h"

#include <csignal>
#include <set>
#include <thread>

#include "os/local_socket.h"
#include "os/process_table.h"
#include "protocol/keeper_calls.h"

namespace muster::agent {

void stop_keepers() {
  std::set<pid_t> keepers;
  for (const std::string& name : os::local_listeners(protocol::keeper_call_socket(""))) {
    const auto socket = os::connect_locally(name);
    const auto keeper = socket ? os::own_peer(socket->get()) : std::nullopt;
    if (keeper > 0 && kill(*keeper, SIGTERM) == 0) keepers.insert(*keeper);
  }
  while (!keepers.empty()) {
    std::this_thread::sleep_for(50ms);
    std::erase_if(keepers, [](pid_t keeper) {
      return os::status_of(keeper).value_or(os::ProcessStatus{.state = 'Z'}).state == 'Z';
    });
  }
}

}  // namespace muster::agent
