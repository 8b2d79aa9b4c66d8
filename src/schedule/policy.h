#pragma once

#include <bitset>
#include <map>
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

/// What an hour of each resource counts for, in shares and budgets.
struct Billing {
  double cpu = 1;
  double memory_gib = 0;
  double gpu = 0;
  std::vector<std::pair<std::string, double>> named;
  bool takes_largest = false;  ///< Otherwise the parts are added up.

  double rate_of(const resource::Amounts& held) const;
};

struct QueuePolicy {
  std::string name;
  Strings nodes;  ///< Empty for all.
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::int32_t priority = 0;
  Strings users;  ///< Empty for everyone.
  bool is_urgent = false;
  bool is_background = false;
  bool suspends = false;  ///< Its jobs are preempted by suspension where that is enough.
  Duration checkpoint_time = 1min;
  std::optional<std::uint64_t> default_memory_per_cpu_mib;  ///< At most one of these two is set.
  std::optional<std::uint64_t> default_memory_per_node_mib;
  Billing billing;
  Strings groups;             ///< Whose jobs it takes, with their subgroups'. Empty for all.
  bool is_exclusive = false;  ///< Each of its jobs takes whole nodes.
};

/// The QOS of a job that names none, if the site defines it.
inline constexpr std::string_view kNormalQos = "normal";

/// A quality of service. Its limits are among the policy's.
struct Qos {
  std::string name;
  std::int32_t priority = 0;
  Strings users;  ///< Who may use it, for which groups, in which queues. Each is empty for all.
  Strings groups;
  Strings queues;
  double usage_factor = 1;
  MUSTER_FIELDS({1, name}, {2, priority}, {3, users}, {4, groups}, {5, queues}, {6, usage_factor})
};

/// The group of the users who are in no other group.
inline constexpr std::string_view kOtherGroup = "other";

struct Group {
  std::string name;
  double share = 1;
  Strings members;
  std::string parent;       ///< Empty at the top. It comes earlier in the policy's list.
  std::string default_qos;  ///< Empty for its parent's.
  std::map<std::string, double> member_shares;  ///< Of those `members` that were given one.
  Strings default_for;     ///< Members who charge it unless they name another group.
  bool is_closed = false;  ///< It was given an empty list of members.

  /// A user's own share goes before that of a Unix group of theirs.
  double share_of(const UserInfo& user_info) const;
};

/// A limit on jobs. Those of queues, groups and QOS are all of this one kind.
struct Limit {
  enum class Per : std::uint8_t { kUser, kGroup, kQueue, kJob, kCluster };

  Per per = Per::kUser;
  Strings users;   ///< Whose jobs it counts. This, `groups`, `queues` and `qos` are empty for all.
  Strings groups;  ///< Each stands for its subgroups too.
  Strings queues;
  Strings except;
  Strings qos;
  std::optional<std::uint64_t> jobs;
  resource::StatedAmounts resources;
  std::optional<std::uint64_t> nodes;      ///< A node counts once for each job on it.
  std::optional<std::uint64_t> submitted;  ///< Jobs that wait or run.
  std::optional<Duration> time;            ///< The longest time limit. Only for each job.
  MUSTER_FIELDS({1, per}, {2, users}, {3, groups}, {4, queues}, {5, except}, {6, qos}, {7, jobs},
                {8, resources}, {9, nodes}, {10, submitted}, {11, time})
};

MUSTER_LABELS(Limit::Per, {kUser, "user"}, {kGroup, "group"}, {kQueue, "queue"}, {kJob, "job"},
              {kCluster, "cluster"})

/// Says which jobs the limit counts, as in " in debug with the QOS high". It may be empty.
std::string describe_scope(const Limit& limit);

/// The billed hours that a group and its subgroups may use in each period.
struct Budget {
  std::string group;
  double hours = 0;
  int months = 1;       ///< The length of a period. 0 if the budget is never renewed.
  int first_month = 0;  ///< When a period begins, in months since the year 0.
};

/// All that decides which rules apply to a job.
struct JobClass {
  UserInfo user;
  std::string group;
  std::string queue;
  std::string qos;  ///< Empty unless the site defines it.
};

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
  std::vector<Qos> qualities;
  std::vector<Limit> limits;
  std::vector<Budget> budgets;
  resource::NamedAmounts licences;

  TimeZone zone;
  std::vector<Period> periods;
  bool runs_only_when_booked = false;
  Duration boot_time = 5min;

  /// Each is null if there is none of that name.
  const QueuePolicy* queue(std::string_view name) const;
  const Group* group(std::string_view name) const;
  const Qos* qos(std::string_view name) const;

  /// The group, its parent, and so on to the top.
  Strings lineage(const std::string& group) const;

  /// A group that lists no members takes its parent's, or else is open to all. But if it has
  /// subgroups, it only divides its share among them, and takes no jobs.
  bool may_charge(const UserInfo& user_info, const Group& group) const;

  bool may_use(const Qos& qos, const JobClass& job) const;
  std::string default_qos(const std::string& group) const;

  /// A job gets the default QOS if it names none, or one that it may not use.
  JobClass classify(UserInfo user_info, std::string group, std::string queue,
                    const std::string& asked_qos) const;

  /// The billed hours for each hour in which a job holds so much.
  double rate_of(const JobClass& job, const resource::Amounts& held) const;

  /// Whom a job is charged to. `account` is what it asked for, which may be empty.
  std::string group_for(const UserInfo& user_info, const std::string& account) const;

  /// The group that now bears the usage once charged to `group`, perhaps under another policy.
  std::string heir_of(const UserInfo& user_info, const std::string& group) const;

  /// Without groups, a job's account is only a label for reports.
  bool has_groups() const { return has_fair_share || !groups.empty(); }

  /// Each user, group or queue whose allowance under the limit the job uses. Empty if the limit
  /// does not apply. Background jobs add up only under a limit that names their queue, or they
  /// would keep out the very jobs that may preempt them.
  Strings subjects(const Limit& limit, const JobClass& job) const;
};

/// An empty list stands for all.
bool is_listed(std::string_view name, const Strings& list);

}  // namespace muster::schedule
