#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/records.h"

/// The calls and replies of client/api.h that are about health and the operations log.
namespace muster::client {

/// The latest result of one check on one host.
struct CheckView {
  std::string name;    ///< With what it is about, if there can be several: "space /scratch".
  std::string status;  ///< "ok", "pending", "unknown", "warning" or "failing".
  std::string message;
  MUSTER_FIELDS(name, status, message)
};

/// Gives EventPage.
struct ListEvents {
  std::uint32_t most = 100;             ///< A page has up to 1,000.
  std::optional<std::uint64_t> before;  ///< Only entries with lower ids.
  std::uint64_t after = 0;              ///< Only those with higher ids.
  store::LogEntry::Level least{};
  std::string topic;  ///< Each is empty for any.
  std::string node;
  std::optional<Instant> since;
  MUSTER_FIELDS(most, before, after, least, topic, node, since)
};

/// Newest first. It may be short, or even empty, when there is more.
struct EventPage {
  std::vector<store::LogEntry> entries;
  std::optional<std::uint64_t> more_before;  ///< The next page's `before`.
  MUSTER_FIELDS(entries, more_before)
};

}  // namespace muster::client
