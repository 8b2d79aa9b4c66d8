#include "agent/keeper/lease_watch.h"

#include <algorithm>

#include "os/self.h"

namespace muster::agent {

LeaseWatch::LeaseWatch(os::EventLoop& loop, std::string node, std::optional<protocol::Lease> first,
                       std::function<void()> on_change)
    : loop_(loop),
      node_(std::move(node)),
      on_change_(std::move(on_change)),
      holder_(os::random_number()) {
  if (first) holder_.on(std::move(*first));
  was_held_ = holds();
  timer_ = loop_.after(0ms, [this] { look(); });
}

bool LeaseWatch::holds() const { return holder_.holds(os::since_boot()); }

void LeaseWatch::on(protocol::Lease lease) {
  holder_.on(std::move(lease));
  look();
}

void LeaseWatch::look() {
  // Timers stand still while the host is suspended, and the lease does not.
  constexpr Duration kLongestSleep = 1s;
  const Duration now = os::since_boot();
  if (const auto renewal = holder_.begin_round(node_, now)) ask(*renewal);
  timer_.cancel();
  if (const auto next = holder_.next_change(now))
    timer_ = loop_.after(std::min(*next - now, kLongestSleep), [this] { look(); });
  const bool is_held = holder_.holds(now);
  if (std::exchange(was_held_, is_held) != is_held) on_change_();
}

void LeaseWatch::ask(const protocol::Renewal& renewal) {
  if (!socket_) {
    auto opened = os::open_datagram_socket();
    if (!opened) return;
    socket_ = std::move(opened->socket);
    reading_ = loop_.when_readable(socket_.get(), [this] { take_answer(); });
  }
  for (const protocol::Witness& witness : holder_.witnesses()) {
    const std::string bytes = seal(renewal, witness.key);
    for (const os::Address& address : witness.addresses)
      os::send_datagram(socket_.get(), {address, bytes});
  }
}

void LeaseWatch::take_answer() {
  const auto datagram = os::receive_datagram(socket_.get());
  if (!datagram || !holder_.can_end()) return;
  for (const protocol::Witness& witness : holder_.witnesses()) {
    const auto answer =
        protocol::unseal(datagram->bytes, [&](const std::string&) { return witness.key; });
    if (answer && answer->is_answer)
      holder_.on_answer(answer->round, witness.host, os::since_boot());
  }
}

}  // namespace muster::agent
