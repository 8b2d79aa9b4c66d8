#pragma once

#include "schedule/machine.h"
#include "schedule/queue.h"

namespace muster::schedule {

/// A group, or a user within one. The fractions are among its siblings.
struct ShareUsage {
  std::string group;
  std::optional<UserId> user;
  double share = 0;
  double share_fraction = 0;
  double cpu_hours = 0;  ///< Billed and decayed, with those of its subgroups.
  double usage_fraction = 0;
  double factor = 0;  ///< 1 for no usage, 0.5 for just its share, and towards 0 for more.
  Strings ancestors;  ///< Of the group, from the top.
  MUSTER_FIELDS({1, group}, {2, user}, {3, share}, {4, share_fraction}, {5, cpu_hours},
                {6, usage_fraction}, {7, factor}, {8, ancestors})
};

/// Where a budget stands in its present period, in billed hours.
struct BudgetUsage {
  std::string group;
  double hours = 0;
  double used = 0;
  double committed = 0;  ///< What the running jobs will add if they reach their time limits.
  Instant renews = kNever;

  double left() const { return std::max(hours - used - committed, 0.0); }
  MUSTER_FIELDS({1, group}, {2, hours}, {3, used}, {4, committed}, {5, renews})
};

/// A budget that keeps a job from starting.
struct Overdraft {
  const BudgetUsage* budget = nullptr;
  double cost = 0;  ///< In billed hours. Infinite if the job has no time limit.

  /// When a new period will allow the job. kNever if none will.
  Instant ends() const { return cost <= budget->hours ? budget->renews : kNever; }
};

/// A limit that keeps a job from starting.
struct ExceededLimit {
  const Accounts::Cap* cap = nullptr;
  resource::Excess excess;  ///< Its unit can also be "job" or "node".
};

/// The part of `limit` that a job asking for `more` would exceed, when other jobs hold `held`.
std::optional<resource::Excess> find_excess(const Limit& limit, const Totals& held,
                                            const Totals& more);

/// Everyone's usage against shares, limits and budgets at one moment, with the running jobs
/// counted. Do not call Accounts::open while this exists.
class Accounting {
 public:
  Accounting(const Accounts& accounts, const Machine& machine, Instant now);
  Accounting(const Accounting&) = delete;
  Accounting& operator=(const Accounting&) = delete;

  std::optional<ExceededLimit> excess(AccountId account, const Totals& more) const;

  /// The first budget that cannot pay for holding `more` for so long.
  std::optional<Overdraft> overdraft(AccountId account, const Totals& more, Duration length) const;

  /// Whether a limit is too low for the job even with nothing else running.
  bool never_allows(AccountId account, const Totals& least) const;

  /// Counts a job that starts now, and may run for `length`.
  void add(AccountId account, const Totals& held, Duration length = {});

  /// Usage over share, for each of the member's groups from the top and last for the member. The
  /// lower goes first, and the values follow `add`. Needs fair share.
  using Loads = std::span<const double* const>;
  Loads loads_of(std::size_t member) const { return paths_[member]; }

  /// In the order of the policy's list.
  const std::vector<BudgetUsage>& budgets() const { return budgets_; }

  /// In the order of the accounts' lists. Without fair share, call `count_usage` first.
  std::vector<ShareUsage> of_groups() const;
  std::vector<ShareUsage> of_members() const;

  /// For reports, which show usage even where it decides nothing.
  void count_usage(const Machine& machine, Instant now);

 private:
  void load(std::size_t member, double billed_seconds);
  void hold(AccountId account, const Totals& held, double rate);
  void count_budgets(const Machine& machine, Instant now);
  const std::vector<std::size_t>& budgets_of(AccountId account) const;
  std::vector<ShareUsage> of_groups_and_members() const;

  const Accounts& accounts_;
  std::vector<Totals> held_;  ///< For each cap.
  std::vector<double> group_loads_;
  std::vector<double> member_loads_;
  std::vector<double> member_usage_;
  std::vector<std::vector<const double*>> paths_;  ///< For each member.
  std::vector<BudgetUsage> budgets_;
};

}  // namespace muster::schedule
