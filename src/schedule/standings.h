#pragma once

#include "schedule/machine.h"
#include "schedule/queue.h"

namespace muster::schedule {

/// A group, or a user within one. The fractions are among its siblings.
struct Standing {
  std::string group;
  std::optional<UserId> user;
  double share = 0;
  double share_fraction = 0;
  double cpu_hours = 0;  ///< Decayed.
  double usage_fraction = 0;
  double factor = 0;  ///< 1 for no usage, 0.5 for just its share, and towards 0 for more.
  MUSTER_FIELDS(group, user, share, share_fraction, cpu_hours, usage_fraction, factor)
};

/// A limit that stands in a job's way.
struct Excess {
  const Accounts::Cap* cap = nullptr;
  std::string_view unit;  ///< "job", "CPU" or "GPU".
  std::uint64_t most = 0;
  std::uint64_t held = 0;
};

/// How everyone stands against shares and limits at one moment, with the running jobs counted.
/// Open no account while it lives.
class Standings {
 public:
  Standings(const Accounts& accounts, const Machine& machine, Instant now);

  std::optional<Excess> excess(AccountId account, const Tally& more) const;

  /// Whether a limit is too low for the job even with nothing else running.
  bool never_allows(AccountId account, const Tally& least) const;

  /// Counts a job that starts now.
  void add(AccountId account, const Tally& held);

  /// Usage over share: the lower goes first. The references follow `add`.
  const double& team_load(std::size_t team) const { return team_loads_[team]; }
  const double& member_load(std::size_t member) const { return member_loads_[member]; }

  /// In the order of the accounts' lists. Without fair share, call `count_usage` first.
  std::vector<Standing> of_teams() const;
  std::vector<Standing> of_members() const;

  /// For reports, which show usage even where it decides nothing.
  void count_usage(const Machine& machine, Instant now);

 private:
  void load(const Accounts::Account& account, double cpu_seconds);

  const Accounts& accounts_;
  std::vector<Tally> held_;  ///< For each cap.
  std::vector<double> team_loads_;
  std::vector<double> member_loads_;
  std::vector<double> member_usage_;
};

}  // namespace muster::schedule
