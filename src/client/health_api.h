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

/// Gives Done. Adds an administrator's entry to the log.
struct AddNote {
  std::string text;
  Strings nodes;
  std::string failed_part;
  std::uint32_t failures = 0;
  std::optional<Instant> at;
  MUSTER_FIELDS(text, nodes, failed_part, failures, at)
};

/// Gives HealthReport.
struct ShowHealth {
  MUSTER_FIELDS()
};

/// Gives Done. Says that these nodes of a job's have let it down, so that they are checked now.
struct CheckNodes {
  request::JobName job;
  Strings nodes;
  MUSTER_FIELDS(job, nodes)
};

struct HostHealth {
  std::string name;
  bool is_node = true;
  std::vector<CheckView> checks;
  std::optional<Instant> first_seen;
  std::optional<std::int64_t> corrected_errors;
  MUSTER_FIELDS(name, is_node, checks, first_seen, corrected_errors)
};

/// Like parts that went into service together.
struct PartBatch {
  std::string name;
  std::uint32_t count = 0;
  Instant since;
  MUSTER_FIELDS(name, count, since)
};

struct HealthReport {
  std::vector<HostHealth> hosts;
  std::vector<PartBatch> parts;
  MUSTER_FIELDS(hosts, parts)
};

}  // namespace muster::client
