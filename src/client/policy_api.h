#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schedule/walk.h"
#include "store/records.h"

/// The calls and replies of client/api.h that are about the site's policy.
namespace muster::client {

/// What kind of thing a pending job waits for.
enum class Obstacle : std::uint8_t {
  kNone,
  kResources,
  kPriority,
  kHeldByOwner,
  kHeldByAdmin,
  kFailedStart,
  kDependency,
  kStartTime,
  kArrayLimit,
  kNodesClosed,
  kImpossible,
  kUserLimit,
  kGroupLimit,
  kQueueLimit,
  kTimeOfDay,
  kBooking,  ///< Its own, which has not begun.
  kBookedByOthers,
  kNodesBooting,
  kMaintenance,
};

using schedule::Priority;
using schedule::Standing;

/// Gives Booked.
struct Book {
  std::string token;  ///< A second call with the same one gives the first one's booking.
  std::string name;
  std::string group;        ///< One of the site's, a Unix group, or "everyone".
  std::uint32_t count = 0;  ///< Of nodes. 0 for all of `nodes`.
  Strings nodes;            ///< To choose from. Empty for any.
  Strings features;
  Instant from;
  Duration length{};
  bool takes_next_free = false;
  MUSTER_FIELDS(token, name, group, count, nodes, features, from, length, takes_next_free)
};

/// Gives Done.
struct Unbook {
  store::BookingId id{};
  MUSTER_FIELDS(id)
};

/// Gives BookingList.
struct ListBookings {
  Instant from;
  Instant until = kNever;
  MUSTER_FIELDS(from, until)
};

/// Gives UsageReport.
struct ReportUsage {
  std::string first_month;  ///< "2031-03", in the site's time zone. Each is empty for no bound.
  std::string last_month;
  MUSTER_FIELDS(first_month, last_month)
};

/// Gives Plan.
struct ShowPlan {
  MUSTER_FIELDS()
};

struct Booked {
  std::optional<store::Booking> booking;  ///< Empty if it clashes, and then the rest is set.
  std::string clash;
  std::optional<Instant> offer;  ///< When the next free slot begins.
  MUSTER_FIELDS(booking, clash, offer)
};

struct BookingList {
  std::vector<store::Booking> bookings;  ///< With maintenance, in order of start.
  std::string time_zone;                 ///< Empty for the controller's own.
  bool is_off_unless_booked = false;
  Duration wake_ahead{};  ///< How long before a booking its nodes are switched on.

  // For the caller.
  bool may_book = false;
  std::optional<double> node_hours_left;
  Strings groups;
  MUSTER_FIELDS(bookings, time_zone, is_off_unless_booked, wake_ahead, may_book, node_hours_left,
                groups)
};

struct MonthlyUsage {
  std::string month;
  std::string group;
  store::UserId user{};
  double cpu_hours = 0;    ///< CPUs held, times hours.
  std::uint64_t jobs = 0;  ///< That started.
  MUSTER_FIELDS(month, group, user, cpu_hours, jobs)
};

/// Running jobs count, up to now.
struct UsageReport {
  std::vector<MonthlyUsage> months;
  std::vector<Standing> standings;  ///< Each group, followed by its users.
  std::vector<store::SavingRecord> savings;
  bool has_fair_share = false;
  MUSTER_FIELDS(months, standings, savings, has_fair_share)
};

struct PlannedJob {
  JobId job{};
  Instant start;
  Instant end;  ///< kNever if it has no limit.
  Strings nodes;
  MUSTER_FIELDS(job, start, end, nodes)
};

/// What happens if every job runs to its limit and none arrives: as many of the waiting jobs as can
/// be foreseen quickly, in order of start.
struct Plan {
  std::vector<PlannedJob> jobs;
  MUSTER_FIELDS(jobs)
};

}  // namespace muster::client
