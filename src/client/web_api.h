#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/records.h"

/// The calls and replies of client/api.h by which one process shows the cluster to many users.
namespace muster::client {

/// Gives Pass. A pass is a secret that the controller takes in place of the kernel's word.
struct ManagePass {
  enum class Verb : std::uint8_t {
    // For the caller.
    kMakeLink,  ///< Good for nothing but one kRedeem.
    kMakeToken,
    kRevokeAll,
    // For whoever knows `secret`.
    kRedeem,
    kShow,
    kRevoke,
  };

  Verb verb{};
  std::string secret;
  std::optional<Duration> life;
  MUSTER_FIELDS(verb, secret, life)
};

/// Makes another call as the user whose pass this is. Client does the wrapping.
struct WithPass {
  std::string secret;
  std::string call;  ///< Encoded.
  MUSTER_FIELDS(secret, call)
};

/// Gives Document. The controller's host reads the job's files as the job's owner.
struct ReadOutput {
  enum class Part : std::uint8_t { kStdout, kStderr, kVerdict };

  request::JobName job;
  Part part{};
  std::optional<std::uint64_t> from;  ///< An offset in the file. Empty for its end.
  MUSTER_FIELDS(job, part, from)
};

/// Gives JobSurvey, which stays small however long the queue is.
struct SurveyJobs {
  std::optional<store::UserId> user;  ///< Narrows `waiting`, and nothing else.
  std::uint32_t most_waiting = 0;
  MUSTER_FIELDS(user, most_waiting)
};

struct Pass {
  std::string secret;  ///< Only when it is made.
  store::UserId user{};
  bool is_admin = false;
  Instant expires;
  MUSTER_FIELDS(secret, user, is_admin, expires)
};

struct Document {
  std::string json;
  MUSTER_FIELDS(json)
};

/// Of the jobs that are not over.
struct JobSurvey {
  struct Queue {
    std::string name;
    std::uint64_t pending = 0;
    std::uint64_t running = 0;
    std::uint64_t suspended = 0;
    std::optional<Instant> oldest;  ///< When its oldest pending job was submitted.
    MUSTER_FIELDS(name, pending, running, suspended, oldest)
  };

  /// A pending job, or all the pending elements of an array.
  struct Waiting {
    JobId first{};
    std::uint64_t count = 0;
    MUSTER_FIELDS(first, count)
  };

  std::vector<Queue> queues;
  std::vector<JobId> started;
  std::vector<Waiting> waiting;  ///< The oldest.
  std::uint64_t left_out = 0;    ///< Pending jobs for which `waiting` had no room.
  JobId last_id{};
  MUSTER_FIELDS(queues, started, waiting, left_out, last_id)
};

}  // namespace muster::client
