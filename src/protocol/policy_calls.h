#pragma once

#include "model/booking.h"
#include "protocol/call_rules.h"
#include "schedule/accounting.h"

/// The calls about bookings and usage.
namespace muster::protocol {

struct Booked {
  static constexpr std::string_view kKind = "booked";
  std::optional<model::Booking> booking;  ///< Empty if it clashes.
  std::string clash;
  std::optional<Instant> offer;           ///< After a clash, when the next free slot begins.
  std::string warning;                    ///< Names the chosen nodes that are drained or down.
  std::optional<Duration> release_after;  ///< From its start, unless a job has used it by then.
  MUSTER_FIELDS({1, booking}, {2, clash}, {3, offer}, {4, warning}, {5, release_after})
};

struct Book {
  static constexpr std::string_view kKind = "book";
  static constexpr CallRules kRules{
      .access = Access::kUser, .is_open_to_web = true, .needs_groups = true};
  using Reply = Booked;

  std::string token;  ///< A second call with the same one gives the first one's booking.
  std::string name;
  std::string group;        ///< One of the site's, a Unix group, or "everyone".
  std::uint32_t count = 0;  ///< Of nodes. 0 for all of `nodes`.
  Strings nodes;            ///< To choose from. Empty for any.
  Strings features;
  Instant from;
  Duration length{};
  bool takes_next_free = false;
  bool needs_working_nodes = false;  ///< What would be a warning is then a clash.
  MUSTER_FIELDS({1, token}, {2, name}, {3, group}, {4, count}, {5, nodes}, {6, features}, {7, from},
                {8, length}, {9, takes_next_free}, {10, needs_working_nodes})
};

/// Only the booking's owner or an administrator can cancel it.
struct Unbook {
  static constexpr std::string_view kKind = "unbook";
  static constexpr CallRules kRules{.access = Access::kUser, .is_open_to_web = true};
  using Reply = Done;

  model::BookingId id{};
  MUSTER_FIELDS({1, id})
};

struct BookingList {
  static constexpr std::string_view kKind = "booking-list";
  std::vector<model::Booking> bookings;  ///< With maintenance, in order of start.
  std::string time_zone;                 ///< Empty for the controller's own.
  bool is_off_unless_booked = false;
  Duration wake_ahead{};                  ///< How long before a booking its nodes are switched on.
  std::optional<Duration> release_after;  ///< How long a booking may stay unused.
  Strings out_of_service;                 ///< The nodes that are drained or down.

  // These three are about the caller.
  bool may_book = false;
  std::optional<double> node_hours_left;  ///< Rounded down to hundredths, so all can be booked.
  Strings groups;
  MUSTER_FIELDS({1, bookings}, {2, time_zone}, {3, is_off_unless_booked}, {4, wake_ahead},
                {5, may_book}, {6, node_hours_left}, {7, groups}, {8, release_after},
                {9, out_of_service})
};

struct ListBookings {
  static constexpr std::string_view kKind = "list-bookings";
  static constexpr CallRules kRules{
      .access = Access::kAnyone, .is_open_to_web = true, .needs_groups = true};
  using Reply = BookingList;

  Instant from;
  Instant until = kNever;
  MUSTER_FIELDS({1, from}, {2, until})
};

struct MonthlyUsage {
  std::string month;
  std::string group;
  UserId user{};
  double cpu_hours = 0;    ///< CPUs held, times hours.
  std::uint64_t jobs = 0;  ///< That started.
  double billed_hours = 0;
  MUSTER_FIELDS({1, month}, {2, group}, {3, user}, {4, cpu_hours}, {5, jobs}, {6, billed_hours})
};

/// Running jobs count, up to now.
struct UsageReport {
  static constexpr std::string_view kKind = "usage-report";
  std::vector<MonthlyUsage> months;
  std::vector<schedule::ShareUsage>
      shares;  ///< Each group, followed by its users and its subgroups.
  std::vector<model::EnergySaving> savings;
  bool has_fair_share = false;
  std::string this_month;
  std::string time_zone;  ///< In which months end. Empty for the controller's own.
  std::vector<schedule::BudgetUsage> budgets;
  std::vector<schedule::Qos> qualities;
  std::vector<schedule::Limit> limits;
  bool has_billing = false;  ///< Whether there are budgets, or weights other than the usual.
  MUSTER_FIELDS({1, months}, {2, shares}, {3, savings}, {4, has_fair_share}, {5, this_month},
                {6, time_zone}, {7, budgets}, {8, qualities}, {9, limits}, {10, has_billing})
};

struct ReportUsage {
  static constexpr std::string_view kKind = "report-usage";
  static constexpr CallRules kRules = kLooks;
  using Reply = UsageReport;

  std::string first_month;  ///< "2031-03", in the site's time zone. Each is empty for no bound.
  std::string last_month;
  MUSTER_FIELDS({1, first_month}, {2, last_month})
};

}  // namespace muster::protocol
