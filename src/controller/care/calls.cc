// The calls about health and the operations log.
#include <algorithm>

#include "controller/cluster.h"

namespace muster::controller {

Result<client::EventPage> Cluster::on(const Caller&, const client::ListEvents& call,
                                      Instant) const {
  constexpr std::size_t kMostRead = 1000;
  const bool is_filtered = call.least != store::LogEntry::Level::kInfo || !call.topic.empty() ||
                           !call.node.empty() || call.since;
  const std::size_t most = std::clamp<std::size_t>(call.most, 1, kMostRead);
  const std::size_t wanted = is_filtered ? kMostRead : most;
  std::vector<store::LogEntry> read =
      books_.archive().log_between(call.after, call.before.value_or(INT64_MAX), wanted);

  client::EventPage page;
  if (read.size() == wanted) page.more_before = read.back().id;
  for (store::LogEntry& entry : read) {
    if (page.entries.size() == most) {
      page.more_before = page.entries.back().id;
      break;
    }
    if (entry.level >= call.least && entry.at >= call.since &&
        (call.topic.empty() || entry.topic == call.topic) &&
        (call.node.empty() || std::ranges::count(entry.nodes, call.node) != 0)) {
      page.entries.push_back(std::move(entry));
    }
  }
  return page;
}

}  // namespace muster::controller
