#include "agent/witness.h"

#include "os/self.h"

namespace muster::agent {

Witness::Witness(os::EventLoop& loop, std::string key, std::uint16_t port)
    : key_(std::move(key)), record_(os::random_number()) {
  auto socket = os::open_datagram_socket(port);
  if (!socket) socket = os::open_datagram_socket();
  if (!socket) return;
  socket_ = std::move(*socket);
  reading_ = loop.when_readable(socket_.socket.get(), [this] { answer(); });
}

os::Addresses Witness::addresses() const {
  return socket_.socket ? os::own_addresses(socket_.port) : os::Addresses{};
}

void Witness::answer() {
  const auto key_of = [this](const std::string& node) { return protocol::witness_key(key_, node); };
  const auto datagram = os::receive_datagram(socket_.socket.get());
  auto renewal = datagram ? protocol::unseal(datagram->bytes, key_of) : std::nullopt;
  if (!renewal || std::exchange(renewal->is_answer, true)) return;
  record_.on(*renewal);
  os::send_datagram(socket_.socket.get(), {datagram->peer, seal(*renewal, key_of(renewal->node))});
}

}  // namespace muster::agent
