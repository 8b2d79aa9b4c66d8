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
  /// Takes a job whose script has ended. Gives a diagnosis, if its first node now stands out: the
  /// jobs of several users have failed there in a row, and how jobs fare elsewhere does not explain
  /// that.
  std::optional<std::string> on_ended(const model::Job& job);

  void forget(const std::string& node) { streaks_.erase(node); }

 private:
  struct Streak {
    std::uint32_t jobs = 0;
    std::set<UserId> users;
  };

  std::map<std::string, Streak> streaks_;
  std::deque<std::pair<std::string, bool>>
      latest_;  ///< A node, and whether the job failed at once.
};

/// What to add to a failed job's verdict, if what `node` knew bears on it. `clue.at` is by our
/// clock.
std::optional<model::event::FaultFound> explain_with(const model::Job& job, const std::string& node,
                                                     const health::Clue& clue);

}  // namespace muster::controller
