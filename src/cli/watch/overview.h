#pragma once

#include "client/client.h"

namespace muster::cli {

/// The cluster at one moment, as `muster top` and the web pages show it.
struct Overview {
  /// A pending job, or the first of `count` pending elements of an array.
  struct Waiting {
    client::JobView view;
    std::uint64_t count = 1;
    std::optional<Instant> expected_start;
  };

  struct Planned {
    client::JobView view;
    client::PlannedJob slot;
  };

  Instant now;
  std::vector<client::NodeView> nodes;
  std::vector<client::JobView> started;  ///< Running or suspended.
  std::vector<Waiting> waiting;          ///< Those expected first come first.
  std::uint64_t left_out = 0;            ///< Pending jobs that `waiting` does not stand for.
  std::vector<Planned> planned;
  std::vector<client::JobSurvey::Queue> queues;
};

/// `only` narrows `waiting` to one user's jobs.
Result<Overview> fetch_overview(client::Client& cluster, std::optional<store::UserId> only);

}  // namespace muster::cli
