#pragma once

#include "model/log_entry.h"
#include "protocol/call_rules.h"

/// The calls about health and the operations log.
namespace muster::protocol {

/// Newest first. It may be short, or even empty, when there is more.
struct EventPage {
  static constexpr std::string_view kKind = "event-page";
  std::vector<model::LogEntry> entries;
  std::optional<std::uint64_t> more_before;  ///< The next page's `before`.
  MUSTER_FIELDS({1, entries}, {2, more_before})
};

struct ListEvents {
  static constexpr std::string_view kKind = "list-events";
  static constexpr CallRules kRules = kLooks;
  using Reply = EventPage;

  std::uint32_t most = 100;             ///< A page has up to 1,000.
  std::optional<std::uint64_t> before;  ///< Only entries that are older than the one with this id.
  std::uint64_t after = 0;              ///< Only those with higher ids.
  model::LogEntry::Level least = model::LogEntry::Level::kInfo;
  std::string topic;  ///< This and the next are empty for any.
  std::string nodes;  ///< A list such as "n[1-3]", of which an entry must name one.
  std::optional<Instant> since;
  std::string search;  ///< Words that must all be in the text, the topic or the nodes, in any case.
  bool is_by_time = false;  ///< Age goes by date, not by id. They differ for a backdated note.
  MUSTER_FIELDS({1, most}, {2, before}, {3, after}, {4, least}, {5, topic}, {6, nodes}, {7, since},
                {8, search}, {9, is_by_time})
};

/// Adds an administrator's entry to the log.
struct AddNote {
  static constexpr std::string_view kKind = "add-note";
  static constexpr CallRules kRules{
      .access = Access::kAdmin, .action = "write in the log", .is_repeatable = false};
  using Reply = Done;

  std::string text;
  Strings nodes;
  std::string failed_part;
  std::uint32_t failures = 0;
  std::optional<Instant> at;
  std::string day;  ///< As in model::LogEntry.
  MUSTER_FIELDS({1, text}, {2, nodes}, {3, failed_part}, {4, failures}, {5, at}, {6, day})
};

/// The latest result of one check on one host.
struct CheckView {
  std::string name;    ///< With what it is about, if there can be several: "space /scratch".
  std::string status;  ///< The label of a health::Status.
  std::string message;
  MUSTER_FIELDS({1, name}, {2, status}, {3, message})
};

struct HostHealth {
  std::string name;
  bool is_node = true;
  std::vector<CheckView> checks;
  std::optional<Instant> first_seen;
  std::optional<std::int64_t> corrected_errors;
  MUSTER_FIELDS({1, name}, {2, is_node}, {3, checks}, {4, first_seen}, {5, corrected_errors})
};

/// Parts of one kind that went into service together.
struct PartBatch {
  std::string name;
  std::uint32_t count = 0;
  Instant since;
  MUSTER_FIELDS({1, name}, {2, count}, {3, since})
};

struct HealthReport {
  static constexpr std::string_view kKind = "health-report";
  std::vector<HostHealth> hosts;
  std::vector<PartBatch> parts;
  MUSTER_FIELDS({1, hosts}, {2, parts})
};

struct ShowHealth {
  static constexpr std::string_view kKind = "show-health";
  static constexpr CallRules kRules{.access = Access::kAnyone};
  using Reply = HealthReport;

  MUSTER_FIELDS()
};

/// Says that a job's launch had to do without these nodes, so that they are checked now.
struct CheckNodes {
  static constexpr std::string_view kKind = "check-nodes";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin};
  using Reply = Done;

  model::JobName job;
  Strings nodes;
  MUSTER_FIELDS({1, job}, {2, nodes})
};

}  // namespace muster::protocol
