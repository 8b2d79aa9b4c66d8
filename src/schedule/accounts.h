#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/ids.h"
#include "schedule/policy.h"

namespace muster::schedule {

/// A user, the group that they charge, a queue and a QOS.
enum class AccountId : std::uint32_t {};

/// Billed time that counts for half as much with every half-life.
struct DecayedUsage {
  double cpu_seconds = 0;
  Instant as_of;

  static DecayedUsage of_attempt(double rate, Instant from, Instant until, Duration half_life);
  double at(Instant now, Duration half_life) const;
  void add(const DecayedUsage& more, Duration half_life);
  MUSTER_FIELDS({1, cpu_seconds}, {2, as_of})
};

/// Works out once, for each class of job, what the policy says of it, and keeps
/// the usage of the jobs that have ended.
class Accounts {
 public:
  struct GroupAccount {
    std::string group;
    double share = 1;
    Instant next_rescue{-kNever.since_epoch};
    std::optional<std::size_t> parent;  ///< It has a lower index.
    std::vector<std::size_t> budgets;   ///< Its own and its ancestors', in the policy's list.
  };

  struct Member {
    std::size_t group_account = 0;
    UserId user{};
    DecayedUsage usage;
    double share = 1;
  };

  /// A limit, as it applies to one user, group or queue.
  struct Cap {
    const Limit* limit = nullptr;
    std::string subject;
  };

  struct Account {
    UserId user{};
    std::size_t group_account = 0;
    std::size_t member = 0;
    std::size_t queue = 0;  ///< In the policy's list.
    std::vector<std::size_t> caps;
    const Qos* qos = nullptr;
  };

  explicit Accounts(std::shared_ptr<const Policy> policy);

  /// A queue that the policy does not have is taken for the default one.
  AccountId open(const UserInfo& user_info, const std::string& group, const std::string& queue,
                 const std::string& asked_qos = "");
  void charge(const std::string& group, UserId user, const DecayedUsage& usage);

  /// Gives the user their share in the group, and so a row in reports. Returns their index among
  /// the members.
  std::size_t enrol(const UserInfo& user_info, const std::string& group);

  /// Charges the group's budgets. `month` is written "2031-03".
  void spend(const std::string& group, std::string_view month, double billed_seconds);

  /// Charges a whole attempt to both shares and budgets.
  void charge(AccountId account, double rate, Instant from, Instant until);

  /// The billed seconds that ended attempts have taken from a budget, from this month on.
  double spent(std::size_t budget, int first_month) const;

  /// The billed hours for each hour in which one of the account's jobs holds so much.
  double rate_of(AccountId account, const resource::Amounts& held) const;

  /// Each group may have one overdue job put first in every `overdue_after`. More, and a group with
  /// a long backlog would outrun its share.
  bool is_due_a_rescue(AccountId id, Instant now) const;
  void note_rescue(AccountId id, Instant now);

  /// The group whose rescue allowance the account uses. If the site has no groups, all accounts
  /// share one, since users can make up account names.
  std::size_t rescue_group(AccountId id) const {
    return policy_->has_groups() ? (*this)[id].group_account : 0;
  }

  const Policy& policy() const { return *policy_; }
  const Account& operator[](AccountId id) const { return accounts_[number(id)]; }
  const QueuePolicy& queue_of(AccountId id) const { return policy_->queues[(*this)[id].queue]; }
  const std::vector<GroupAccount>& group_accounts() const { return group_accounts_; }
  const std::vector<Member>& members() const { return members_; }
  const std::vector<Cap>& caps() const { return caps_; }

 private:
  std::size_t group_account_of(const std::string& group);
  std::size_t member_of(const std::string& group, UserId user);

  std::shared_ptr<const Policy> policy_;
  std::vector<GroupAccount> group_accounts_;
  std::vector<Member> members_;
  std::vector<Cap> caps_;
  std::vector<Account> accounts_;
  std::vector<std::map<int, double>> spent_;  ///< For each budget, by month.
  std::map<std::string, std::size_t> group_index_;
  std::map<std::pair<std::size_t, UserId>, std::size_t> member_index_;
  std::map<std::pair<const Limit*, std::string>, std::size_t> cap_index_;
  std::map<std::tuple<std::size_t, std::size_t, const Qos*>, AccountId> account_index_;
};

}  // namespace muster::schedule
