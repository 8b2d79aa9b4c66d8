#pragma once

#include <deque>
#include <map>
#include <set>

#include "store/records.h"

/// What failed jobs say about their nodes, and what the nodes say about failed jobs.
namespace muster::controller {

/// Finds the node that fails every job in seconds, and so swallows the queue.
class BlackHoles {
 public:
  /// Takes a job whose script has ended. Gives the finding, if its first node now stands out: the
  /// jobs of several users have failed there in a row, and how jobs fare elsewhere does not
  /// explain that.
  std::optional<std::string> on_ended(const store::JobRecord& job);

  void forget(const std::string& node) { streaks_.erase(node); }

 private:
  struct Streak {
    std::uint32_t jobs = 0;
    std::set<store::UserId> users;
  };

  std::map<std::string, Streak> streaks_;
  std::deque<std::pair<std::string, bool>>
      latest_;  ///< A node, and whether the job failed at once.
};

/// Adds to a failed job's verdict what `node` knew, if that bears on it. `clue.at` is by our clock.
/// Says whether it did.
bool explain_with(store::JobRecord& job, const std::string& node, const health::Clue& clue,
                  Instant now);

}  // namespace muster::controller
