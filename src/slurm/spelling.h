#pragma once

#include <set>

#include "protocol/calls.h"

/// Muster's facts, as Slurm writes them.
namespace muster::slurm {

/// The account at the top of Slurm's tree, which has all the others beneath it.
inline constexpr std::string_view kRootAccount = "root";

/// "2031-03-09T14:05:00", unless SLURM_TIME_FORMAT says otherwise.
std::string moment_text(std::optional<Instant> moment, std::string_view if_none);

/// "2031-03-09T14:05", "03/09", "14:05", "now-2days", "yesterday" and the like. What is left out is
/// today's.
Result<Instant> parse_past_moment(std::string_view text, Instant now);

/// "0:05", "2:00:00" or "1-00:00:00".
std::string short_duration(Duration duration);
/// "00:00:05" or "1-00:00:00".
std::string long_duration(Duration duration);

/// "100M" or "6G".
std::string memory_text(std::uint64_t mib);

inline std::string or_else(const std::string& text, std::string_view if_empty = "(null)") {
  return text.empty() ? std::string(if_empty) : text;
}

struct State {
  std::string_view name;
  std::string_view code;
};

/// Reads either form, in any case. Gives the name.
Result<std::string_view> parse_job_state(std::string_view text);
State state_of(const model::Job& job);

/// The state of an attempt after which the job went back to the queue.
State state_of_requeued(const model::Attempt& attempt);

/// The states of the jobs that could have one of these names. Empty, as for no filter, with "ALL".
std::vector<model::JobState> states_named(const std::set<std::string_view>& names);

/// Always one word.
std::string_view reason_of(const protocol::JobView& view);

/// The resources that a job was given or, until then, those that it asks for.
struct Size {
  std::uint64_t nodes = 0;
  std::uint64_t tasks = 0;
  std::uint64_t cpus = 0;
  std::uint64_t memory_mib = 0;
  std::uint64_t gpus = 0;
};
Size size_of(const model::JobSpec& spec, const model::Attempt& attempt);
inline Size size_of(const model::Job& job) { return size_of(job.spec(), job.attempt()); }

/// "cpu=4,mem=1G,node=2,billing=4", or with the names in order.
std::string resources_text(const Size& size, bool is_sorted = false);

/// "gpu:a100:2,fpga:1", with `prefix` before each. Empty for none.
std::string gres_text(const resource::Amounts& amounts, std::string_view prefix = "");

/// A CPU that lies on no known core counts as a socket, as in Slurm.
resource::Geometry geometry_of(const protocol::NodeView& node);

/// Each gives "N/A" for a node that has not said.
std::string load_text(const protocol::NodeView& node);
std::string free_memory_text(const protocol::NodeView& node);

/// What --nodelist said.
std::string named_nodes_text(const model::Component& asked);

/// All that a pending job may start in.
std::string partitions_text(const model::Job& job);

std::string dependencies_text(const model::Job& job);
/// Slurm's priority is a sum. Each of Muster's parts gets digits of its own, so that the sums are
/// in the queue's order as far as those digits can tell.
struct Points {
  std::uint64_t tier = 0;
  std::uint64_t level = 0;
  std::uint64_t fair_share = 0;
  std::uint64_t age = 0;
};

Points points_of(const protocol::JobView& view);
std::uint64_t priority_of(const protocol::JobView& view);
double normal_priority_of(const protocol::JobView& view);

/// When it could first have started, given free capacity.
std::optional<Instant> eligible_from(const model::Job& job);
/// When it started, or else its begin time while that is still to come.
std::optional<Instant> start_of(const model::Job& job, Instant now);
/// When it ended, or when its limit will end it.
std::optional<Instant> end_of(const model::Job& job);

/// False for the job of salloc, or of srun on its own.
inline bool is_batch(const model::Job& job) { return job.spec().kind == model::JobKind::kBatch; }

/// A user's own group. Muster does not record the one that a job was submitted with.
struct UnixGroup {
  std::uint32_t id = 0;
  std::string name;
};
const UnixGroup& group_of(UserId user);

struct NodeState {
  std::string_view name;
  std::string_view code;
  std::string_view flags;  ///< As scontrol has it.
  int rank = 0;            ///< In sinfo's order.
  bool is_open = false;
};
NodeState state_of(const protocol::NodeView& node);

/// What happens to the queue's own jobs.
inline std::string_view preempt_mode_of(const protocol::QueueView& queue) {
  return queue.suspends ? "SUSPEND" : queue.is_background ? "REQUEUE" : "OFF";
}

inline std::string_view partition_state_of(const protocol::QueueView& queue) {
  if (queue.is_stopped) return queue.is_closed ? "INACTIVE" : "DOWN";
  return queue.is_closed ? "DRAIN" : "UP";
}

inline std::string qos_of(const model::JobSpec& spec) { return or_else(spec.qos, "normal"); }

/// The group that it is charged to, or if there is none the account that it named.
inline const std::string& account_of(const protocol::JobView& view) {
  return view.group.empty() ? view.job.spec().account : view.group;
}

}  // namespace muster::slurm
