#pragma once

#include <optional>
#include <string>

#include "agent/cgroups.h"
#include "controller/protocol.h"

/// A node's record of one run, which lets the agent die and return. The agent writes the
/// assignment. The keeper adds a mark before it does anything, and the outcome when nothing is
/// left.
namespace muster::agent {

inline constexpr int kKeeperListenerFd = 3;

/// Stored: add members only at the end.
struct Assignment {
  controller::Start start;  ///< Without its payload, which reaches the keeper on stdin.
  std::string token;        ///< Names the keeper's socket and the cgroup, and marks the processes.
  std::vector<std::uint32_t> cpu_slots;
  os::Cpus cpus;  ///< Empty if it is not to be pinned.
  std::vector<std::uint32_t> gpus;
  Cgroup cgroup;
  Cgroup keeper_cgroup;
  std::string config_file;
  std::string own_path;  ///< Not stored: where this was read from.

  bool is_first() const { return start.seat == 0; }
  const store::Seat& seat() const { return start.seats.at(start.seat); }
  std::string socket_name() const { return "muster-keeper-" + token; }
  MUSTER_FIELDS(start, token, cpu_slots, cpus, gpus, cgroup, keeper_cgroup, config_file)
};

struct RunFile {
  Assignment assignment;
  bool has_begun = false;
  std::optional<controller::Outcome> outcome;
};

Result<void> create_run_file(const std::string& path, const Assignment& assignment);
Result<void> mark_begun(const std::string& path);
Result<void> record_outcome(const std::string& path, const controller::Outcome& outcome);

/// Nothing if even the assignment is not whole.
std::optional<RunFile> read_run_file(const std::string& path);

/// Where the run's copy of the script is, and its lists of nodes and GPUs. By the script's ending
/// `muster why` knows a shell's complaints.
inline std::string script_beside(const std::string& path) { return path + ".sh"; }
inline std::string nodes_beside(const std::string& path) { return path + ".nodes"; }
inline std::string gpus_beside(const std::string& path) { return path + ".gpus"; }

/// A copy of the assignment, which stays for as long as a process of the run will not die.
inline constexpr const char* kSurvivorsEnding = ".survivors";

std::string encode_payload(const request::Payload& payload);
std::optional<request::Payload> decode_payload(std::string_view bytes);

}  // namespace muster::agent
