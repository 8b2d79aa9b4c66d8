#include "agent/keeper/memory_watch.h"

#include <fmt/core.h>
#include <poll.h>

namespace muster::agent {

std::optional<protocol::MachinesFailed> undeserved_kill(const Assignment& assignment,
                                                        const MemoryCounts& counts) {
  if (counts.kills == 0) return std::nullopt;
  const resource::Amounts& own = assignment.own().resources;
  const resource::Amounts& node = assignment.start.node;
  std::string though;
  if (own.memory_mib != 0) {
    if (counts.has_outgrown_limit) return std::nullopt;
    though = "it was within its " + format_bytes(own.memory_mib * kMiB);
  } else {
    // A sample could miss a quick rise, so only the kernel's peak can clear it.
    const std::uint64_t share =
        node.memory_mib * kMiB / std::max<std::uint64_t>(node.cpus, 1) * own.cpus;
    if (counts.peak_bytes_with_cache == 0 ||
        counts.peak_bytes_with_cache > std::min(share / 2, node.memory_mib * kMiB / 20))
      return std::nullopt;
    though = "it had used only " + format_bytes(counts.peak_bytes_with_cache);
  }
  return protocol::MachinesFailed{
      {model::Cause::kNodeFailure, fmt::format("{} ran out of memory and killed it, though {}",
                                               assignment.own().node, though)}};
}

MemoryWatch::MemoryWatch(os::EventLoop& loop, const Assignment& assignment,
                         OnUndeserved on_undeserved)
    : loop_(loop), assignment_(assignment), on_undeserved_(std::move(on_undeserved)) {
  if (assignment.cgroup.memory.empty()) return;
  if (assignment.own().resources.memory_mib != 0)
    shortage_ = assignment.cgroup.watch_for_shortage();
  sample_after(100ms);
}

void MemoryWatch::sample_after(Duration pause) {
  static constexpr Duration kLongestPause = 1s;
  timer_ = loop_.after(pause, [this, pause] {
    sample_after(std::min(pause + pause / 4, kLongestPause));
    sample();
  });
}

void MemoryWatch::sample() {
  const std::uint64_t kills_before = counts_.kills;
  counts_ = assignment_.cgroup.memory_counts();
  peak_bytes_ = std::max(peak_bytes_, counts_.used_bytes);
  recent_peak_bytes_ = std::max(recent_peak_bytes_, counts_.used_bytes);
  if (counts_.kills == kills_before) return;
  if (!assignment_.cgroup.is_version_2) {
    // The event also comes for a group above, and the peak is also reached by the cache alone.
    pollfd event{.fd = shortage_.get(), .events = POLLIN};
    const std::uint64_t limit = assignment_.own().resources.memory_mib * kMiB;
    counts_.has_outgrown_limit =
        (!shortage_ || poll(&event, 1, 0) == 1) && counts_.peak_bytes_with_cache >= limit / 10 * 9;
  }
  if (auto failure = undeserved_kill(assignment_, counts_)) {
    was_kill_undeserved_ = true;
    on_undeserved_(std::move(*failure));
  }
}

std::optional<std::uint64_t> MemoryWatch::take_recent_peak() {
  if (assignment_.cgroup.memory.empty()) return std::nullopt;
  return std::max(std::exchange(recent_peak_bytes_, 0), counts_.used_bytes);
}

void MemoryWatch::finish(protocol::Outcome& outcome) {
  timer_.cancel();
  sample();
  outcome.ran_out_of_memory = counts_.kills != 0 && !was_kill_undeserved_;
  if (outcome.ran_out_of_memory)
    peak_bytes_ = std::max(peak_bytes_, assignment_.own().resources.memory_mib * kMiB);
  outcome.usage.peak_memory_bytes = std::max(outcome.usage.peak_memory_bytes, peak_bytes_);
}

}  // namespace muster::agent
