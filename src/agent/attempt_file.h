#pragma once

#include <optional>
#include <string>

#include "agent/cgroups.h"
#include "protocol/agent_messages.h"

/// A node's record of one attempt, which lets the agent die and return. The agent writes the
/// assignment. The keeper adds a mark before it does anything, and the outcome when nothing is
/// left.
namespace muster::agent {

inline constexpr int kKeeperListenerFd = 3;

struct Assignment {
  protocol::StartAttempt start;  ///< Without what is in the Briefing.
  std::string token;            ///< Names the job's socket and its cgroup, and marks its processes.
  resource::Share share;        ///< Of the node's hardware,
  resource::Hardware hardware;  ///< and what that comes to.
  resource::Vendor gpu_vendor{};
  Cgroup cgroup;
  Strings keeper_groups;
  std::string config_file;
  Strings denied_devices;
  std::uint64_t process_limit = 0;
  /// Names the socket for the agent. Anybody can list that, and must not learn the token from it in
  /// time to take the job's other names.
  std::string link_name;
  std::string own_path;  ///< Not stored: where this was read from.

  bool is_first() const { return start.position == 0; }
  bool runs_script() const { return is_first() && start.spec.kind == model::JobKind::kBatch; }
  const model::NodeAllocation& own() const { return start.allocation[start.position]; }
  std::string socket_name() const {
    return "muster-keeper-" + (link_name.empty() ? token : link_name);
  }
  MUSTER_FIELDS({1, start}, {2, token}, {3, share}, {4, hardware}, {5, gpu_vendor}, {6, cgroup},
                {8, config_file}, {9, keeper_groups}, {10, denied_devices}, {11, process_limit},
                {12, link_name})
};

struct AttemptFile {
  Assignment assignment;
  bool has_begun = false;
  std::optional<protocol::Outcome> outcome;
};

Result<void> create_attempt_file(const std::string& path, const Assignment& assignment);
Result<void> mark_begun(const std::string& path);
Result<void> record_outcome(const std::string& path, const protocol::Outcome& outcome);

/// Nothing if even the assignment is not whole.
std::optional<AttemptFile> read_attempt_file(const std::string& path);

/// These give the paths of the attempt's script, and of its lists of nodes and GPUs. `muster why`
/// recognises a shell's errors by the script's suffix.
inline std::string script_beside(const std::string& path) { return path + ".sh"; }
inline std::string nodes_beside(const std::string& path) { return path + ".nodes"; }
inline std::string gpus_beside(const std::string& path) { return path + ".gpus"; }

/// A copy of the assignment, which stays for as long as a process of the attempt will not die.
inline constexpr const char* kSurvivorsEnding = ".survivors";

/// What reaches the keeper on stdin, and never the disk.
struct Briefing {
  model::Payload payload;
  protocol::Peers peers;
  std::optional<protocol::Lease> lease;
  MUSTER_FIELDS({1, payload}, {2, peers}, {3, lease})
};

std::string encode_briefing(const Briefing& briefing);
std::optional<Briefing> decode_briefing(std::string_view bytes);

}  // namespace muster::agent
