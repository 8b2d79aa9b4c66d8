#include "wire/backlog.h"

#include <algorithm>

namespace muster::wire {

bool Backlog::add(const Packet& packet) {
  kept_.push_back(packet);
  return !is_broken_;
}

std::optional<Received> Backlog::on_arrived(const Packet& packet) {
  // The other end then keeps at most 64 KiB or 32 packets, beside those on their way.
  constexpr std::size_t kMostBytes = 64 * kKiB;
  ++arrived_;
  unacknowledged_bytes_ += std::max(packet.body.size(), kMostBytes / 32);
  if (unacknowledged_bytes_ < kMostBytes) return std::nullopt;
  unacknowledged_bytes_ = 0;
  return Received{arrived_};
}

std::span<const Packet> Backlog::on(Received received) {
  const std::uint64_t count =
      std::clamp(received.count, dropped_, dropped_ + kept_.size()) - dropped_;
  kept_.erase(kept_.begin(), kept_.begin() + static_cast<std::ptrdiff_t>(count));
  dropped_ += count;
  if (!received.resumes) return {};
  is_broken_ = false;
  return kept_;
}

}  // namespace muster::wire
