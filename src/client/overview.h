#pragma once

#include "client/client.h"

namespace muster::client {

/// The cluster at one moment, as `muster top` and the web pages show it.
struct Overview {
  /// A pending job, or the first of `count` pending elements of an array.
  struct Waiting {
    protocol::JobView view;
    std::uint64_t count = 1;
    std::optional<Instant> expected_start;
  };

  struct Planned {
    protocol::JobView view;
    protocol::PlannedJob slot;
  };

  Instant now;
  std::vector<protocol::NodeView> nodes;
  std::vector<protocol::JobView> started;  ///< Running or suspended.
  std::vector<Waiting> waiting;            ///< Those expected first come first.
  std::uint64_t left_out = 0;              ///< Pending jobs that `waiting` does not stand for.
  std::vector<Planned> planned;
  std::vector<protocol::JobSurvey::Queue> queues;
  JobId last_id{};
};

/// `only` narrows `waiting` to one user's jobs.
Result<Overview> fetch_overview(client::Client& cluster, std::optional<UserId> only);

/// A job that is over, or the last to end of `count` elements of an array that ended in its state.
struct EndedJob {
  protocol::JobView view;
  std::uint64_t count = 1;
};

/// The jobs that have lately ended, the latest first.
Result<std::vector<EndedJob>> fetch_ended(client::Client& cluster, std::optional<UserId> only);

}  // namespace muster::client
