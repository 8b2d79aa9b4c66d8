#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "client/api.h"
#include "health/settings.h"

/// What the controller and an agent say to each other, and an agent and its keepers. Every message
/// is harmless if repeated, and a connection begins with all that the node holds, so a lost message
/// needs no acknowledgement of its own. Add members and alternatives only at the end.
namespace muster::controller {

inline constexpr std::size_t kMaxAgentFrameBytes = 16 * kMiB;

/// One attempt at a job.
struct RunId {
  JobId job{};
  store::Attempt attempt{};
  friend auto operator<=>(const RunId&, const RunId&) = default;
  MUSTER_FIELDS(job, attempt)
};

/// How a node's part in a run ended. Nothing of the run is left there, unless it says so.
struct Outcome {
  enum class Kind : std::uint8_t {
    kEnded,         ///< The script ended, or the node was told to stop.
    kVanished,      ///< Its keeper was killed, or the node went down.
    kNodeBroken,    ///< The script has not run. Nor has it in the two that follow.
    kNodeUnsuited,  ///< Such as for want of the working directory.
    kUserUnknown,
  };

  Kind kind = Kind::kEnded;
  std::string problem;               ///< For each kind but the first.
  std::optional<ExitStatus> status;  ///< If the script ran here.
  bool was_stopped = false;          ///< By the controller, while it still ran.
  bool ran_out_of_time = false;
  bool ran_out_of_memory = false;
  store::Finding from_log;
  store::Usage usage;
  std::optional<Instant> ended;
  std::string node_fault;      ///< If set, the node must be drained.
  bool has_survivors = false;  ///< In its cgroup, which the agent then watches.
  MUSTER_FIELDS(kind, problem, status, was_stopped, ran_out_of_time, ran_out_of_memory, from_log,
                usage, ended, node_fault, has_survivors)
};

struct Report {
  RunId run;
  bool is_ready = false;
  std::optional<Outcome> outcome;  ///< Kept on the node until the controller says Forget.
  MUSTER_FIELDS(run, is_ready, outcome)
};

/// All of a host's checks as they stand. It is sent at each change, and at least once a period.
struct Health {
  std::vector<health::Reading> readings;
  Instant sent;
  std::vector<std::pair<std::string, std::string>> deeds;  ///< A check, and a repair that it tried.
  std::map<JobId, std::uint64_t> bytes_a_second;  ///< Written by each job, while a disk is filling.
  MUSTER_FIELDS(readings, sent, deeds, bytes_a_second)
};

/// A run was not found to be frozen, or thawed, when that was read back.
struct PaceFailed {
  RunId run;
  std::string problem;
  MUSTER_FIELDS(run, problem)
};

struct Hello {
  std::string boot;
  schedule::Resources hardware;
  std::string unenforced;
  std::vector<Report> runs;
  std::optional<Health> health;  ///< Empty if it makes no checks.
  MUSTER_FIELDS(boot, hardware, unenforced, runs, health)
};

struct Heartbeat {
  MUSTER_FIELDS()
};

/// A client of an agent's socket.
enum class Channel : std::uint64_t {};

/// A client's call on its way up, or the reply on its way down. With no frame, the client has gone.
struct Relay {
  Channel channel{};
  store::UserId user{};
  std::string frame;
  MUSTER_FIELDS(channel, user, frame)
};

using FromAgent =
    std::variant<Hello, Heartbeat, Report, Relay, client::StepEnded, Health, PaceFailed>;

/// The site's settings travel with each run, so that a reload need not reach the agents.
struct Rules {
  std::string prolog;
  std::string epilog;
  Duration hook_limit = 5min;
  Duration kill_after = 30s;
  Duration unkillable_after = 1min;
  bool has_private_tmp = false;
  MUSTER_FIELDS(prolog, epilog, hook_limit, kill_after, unkillable_after, has_private_tmp)
};

/// Take a seat in a run. The first seat, which is told last, runs the script.
struct Start {
  RunId run;
  request::JobName name;
  store::UserId user{};
  request::Job request;
  std::vector<store::Seat> seats;
  std::uint32_t seat = 0;
  std::uint32_t restarts = 0;
  schedule::Resources node;  ///< All that the cluster takes this node to have.
  Rules rules;
  request::Payload payload;
  Instant allocated;
  MUSTER_FIELDS(run, name, user, request, seats, seat, restarts, node, rules, payload, allocated)
};

struct StopRun {
  RunId run;
  bool is_stale = false;  ///< Then it gets no time to tidy up, for a later attempt may be running.
  bool has_failed = false;  ///< Then what the node knows may explain why.
  MUSTER_FIELDS(run, is_stale, has_failed)
};

/// The outcome is on the controller's disk.
struct Forget {
  RunId run;
  MUSTER_FIELDS(run)
};

struct SignalRun {
  RunId run;
  int signal = 0;
  request::Audience audience{};
  MUSTER_FIELDS(run, signal, audience)
};

struct StartStep {
  RunId run;
  client::RunStep step;
  MUSTER_FIELDS(run, step)
};

/// The agent answers each with a Heartbeat.
struct Ping {
  Duration lost_after{};
  MUSTER_FIELDS(lost_after)
};

/// What to check, and whether the CPUs are to be capped.
struct Watch {
  health::Settings settings;
  bool runs_jobs = true;
  std::uint32_t gpus = 0;
  std::optional<bool> is_slowed;  ///< Empty leaves them as they are.
  MUSTER_FIELDS(settings, runs_jobs, gpus, is_slowed)
};

/// Run again the checks that admit a node. Those that are named first forget what they have found.
struct Recheck {
  Strings forgiven;
  MUSTER_FIELDS(forgiven)
};

/// A keeper goes by the slower of the controller's last word and its agent's.
struct SetPace {
  RunId run;
  store::Pace pace{};
  bool is_from_agent = false;
  bool is_last = false;  ///< The job is ending, and may need all of its nodes to tidy up.
  MUSTER_FIELDS(run, pace, is_from_agent, is_last)
};

using ToAgent = std::variant<Ping, Start, StopRun, Forget, SignalRun, StartStep, Relay, Watch,
                             Recheck, SetPace>;

std::string encode_up(const FromAgent& message);
std::string encode_down(const ToAgent& message);
std::optional<FromAgent> decode_up(std::string_view frame);
std::optional<ToAgent> decode_down(std::string_view frame);

}  // namespace muster::controller
