#pragma once

#include "model/profile.h"
#include "protocol/job_calls.h"

/// The calls that look inside a job.
namespace muster::protocol {

struct JobProfile {
  static constexpr std::string_view kKind = "job-profile";
  model::Profile profile;
  MUSTER_FIELDS({1, profile})
};

/// For the job's current or last attempt. Asking also has its nodes sample more often for a while.
struct ShowProfile {
  static constexpr std::string_view kKind = "show-profile";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin, .is_open_to_web = true};
  using Reply = JobProfile;

  model::JobName job;
  MUSTER_FIELDS({1, job})
};

struct Probe {
  enum class Aim : std::uint8_t { kAssessment, kStacks };
  Aim aim = Aim::kAssessment;
  Duration watch = 1500ms;  ///< For how long to count, and then to see if MPI calls return.

  /// A node that takes longer answers without stacks.
  Duration limit() const { return 2 * watch + 20s; }
  MUSTER_FIELDS({1, aim}, {2, watch})
};

MUSTER_LABELS(Probe::Aim, {kAssessment, "assessment"}, {kStacks, "stacks"})

/// Has all the nodes of a running job watch it for a few seconds. The reply's output is an encoded
/// verdict::Assessment or verdict::JobStacks, which the controller passes on unread.
struct ProbeJob {
  static constexpr std::string_view kKind = "probe-job";
  static constexpr CallRules kRules{.access = Access::kOwnerOrAdmin, .latency = Latency::kLong};
  using Reply = CommandEnded;

  model::JobName job;
  Probe::Aim aim = Probe::Aim::kAssessment;
  MUSTER_FIELDS({1, job}, {2, aim})
};

}  // namespace muster::protocol
