#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "base/time_zone.h"
#include "model/spec.h"

/// What a site has decided about who runs when.
namespace muster::schedule {

/// A user, as the name service knows them.
struct UserInfo {
  UserId user{};
  std::string name;
  Strings groups;  ///< Unix groups. The first is the primary one.
  friend bool operator==(const UserInfo&, const UserInfo&) = default;
  MUSTER_FIELDS({1, user}, {2, name}, {3, groups})
};

/// Each of `names` is a user's name or number, or "@" and a Unix group.
bool is_among(const UserInfo& user_info, const Strings& names);

enum class QueueOrder : std::uint8_t {
  kDefault,  ///< By Priority::age, and backfill by time limit.
  kEasy,     ///< By arrival, with backfill.
  kFcfs,     ///< By arrival alone.
};

MUSTER_LABELS(QueueOrder, {kDefault, "default"}, {kEasy, "easy"}, {kFcfs, "fcfs"})

Result<QueueOrder> parse_order(std::string_view name);

struct QueuePolicy {
  std::string name;
  Strings nodes;  ///< Empty for all.
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::int32_t priority = 0;
  Strings users;  ///< Empty for everyone.
  bool is_urgent = false;
  bool is_background = false;
  Duration checkpoint_time = 1min;
};

/// The group of the users who are in no other group.
inline constexpr std::string_view kOtherGroup = "other";

struct Group {
  std::string name;
  double share = 1;
  Strings members;  ///< If empty, anyone may charge a job to it.
};

/// A limit on what may run at one time.
struct Limit {
  enum class Per : std::uint8_t { kUser, kGroup, kQueue };

  Per per = Per::kUser;
  Strings users;  ///< Whose jobs it counts. This and the next two are empty for all.
  Strings groups;
  Strings queues;
  Strings except;
  std::optional<std::uint64_t> jobs;
  resource::StatedAmounts resources;
};

MUSTER_LABELS(Limit::Per, {kUser, "user"}, {kGroup, "group"}, {kQueue, "queue"})

/// Some hours of the week, by the site's clocks.
struct Period {
  std::string name;
  std::bitset<7> days = 0x7f;  ///< On which it begins, from Monday.
  Duration from{};
  Duration until = 24h;  ///< Over 24 h if it ends on the next day.
  Strings queues;        ///< Empty for all.
  std::optional<Duration> max_time;
  std::optional<std::int32_t> priority;
};

struct Policy {
  QueueOrder order = QueueOrder::kDefault;
  Duration overdue_after = 72h;
  Duration switch_wait{};
  std::vector<QueuePolicy> queues{{.name = "main"}};  ///< The first is the default.

  bool has_fair_share = false;
  Duration half_life = 7 * 24h;
  std::vector<Group> groups;
  std::vector<Limit> limits;
  resource::NamedAmounts licences;

  TimeZone zone;
  std::vector<Period> periods;
  bool runs_only_when_booked = false;
  Duration boot_time = 5min;

  /// Each is null if there is none of that name.
  const QueuePolicy* queue(std::string_view name) const;
  const Group* group(std::string_view name) const;

  /// Whom a job is charged to. `account` is what it asked for, which may be empty.
  std::string group_for(const UserInfo& user_info, const std::string& account) const;

  /// The group that now bears the usage once charged to `group`, perhaps under another policy.
  std::string heir_of(const UserInfo& user_info, const std::string& group) const;

  /// Without groups, a job's account is only a label for reports.
  bool has_groups() const { return has_fair_share || !groups.empty(); }

  /// Background jobs count only against a limit that names their queue, or they would keep out the
  /// very jobs that may preempt them.
  bool applies(const Limit& limit, const UserInfo& user_info, std::string_view group,
               std::string_view queue) const;
};

/// An empty list stands for all.
bool is_listed(std::string_view name, const Strings& list);

}  // namespace muster::schedule
