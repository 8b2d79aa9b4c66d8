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
  double cpu_hours = 0;  ///< Decayed.
  double usage_fraction = 0;
  double factor = 0;  ///< 1 for no usage, 0.5 for just its share, and towards 0 for more.
  MUSTER_FIELDS({1, group}, {2, user}, {3, share}, {4, share_fraction}, {5, cpu_hours},
                {6, usage_fraction}, {7, factor})
};

/// A limit that keeps a job from starting.
struct ExceededLimit {
  const Accounts::Cap* cap = nullptr;
  resource::Excess excess;  ///< Its unit can also be "job".
};

/// The part of `limit` that a job asking for `more` would exceed, when other jobs hold `held`.
std::optional<resource::Excess> find_excess(const Limit& limit, const Totals& held,
                                            const Totals& more);

/// Everyone's usage against shares and limits at one moment, with the running jobs counted. Do not
/// call Accounts::open while this exists.
class Accounting {
 public:
  Accounting(const Accounts& accounts, const Machine& machine, Instant now);

  std::optional<ExceededLimit> excess(AccountId account, const Totals& more) const;

  /// Whether a limit is too low for the job even with nothing else running.
  bool never_allows(AccountId account, const Totals& least) const;

  /// Counts a job that starts now.
  void add(AccountId account, const Totals& held);

  /// Usage over share: the lower goes first. The references follow `add`.
  const double& group_load(std::size_t group_account) const { return group_loads_[group_account]; }
  const double& member_load(std::size_t member) const { return member_loads_[member]; }

  /// In the order of the accounts' lists. Without fair share, call `count_usage` first.
  std::vector<ShareUsage> of_groups() const;
  std::vector<ShareUsage> of_members() const;

  /// For reports, which show usage even where it decides nothing.
  void count_usage(const Machine& machine, Instant now);

 private:
  void load(const Accounts::Account& account, double cpu_seconds);

  const Accounts& accounts_;
  std::vector<Totals> held_;  ///< For each cap.
  std::vector<double> group_loads_;
  std::vector<double> member_loads_;
  std::vector<double> member_usage_;
};

}  // namespace muster::schedule
