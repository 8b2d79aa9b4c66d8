#pragma once

#include <variant>

#include "health/settings.h"
#include "os/network.h"
#include "protocol/capabilities.h"
#include "protocol/folded_allocation.h"
#include "protocol/frame.h"
#include "protocol/host_settings.h"
#include "protocol/job_calls.h"
#include "protocol/lease_messages.h"
#include "protocol/usage_calls.h"
#include "resource/share.h"

/// What the controller and an agent say to each other, and an agent and its keepers. Every message
/// is harmless if repeated, and a connection begins with all that the node holds, so a lost message
/// needs no acknowledgement of its own.
namespace muster::protocol {

inline constexpr std::size_t kMaxAgentFrameBytes = 16 * kMiB;

struct AttemptId {
  JobId job{};
  model::AttemptNumber attempt{};
  friend auto operator<=>(const AttemptId&, const AttemptId&) = default;
  MUSTER_FIELDS({1, job}, {2, attempt})
};

/// What a keeper, or a launch inside its job, has found: that the machines failed the job.
struct MachinesFailed {
  static constexpr std::string_view kKind = "machines-failed";
  model::ShortVerdict verdict;
  Strings suspects;
  MUSTER_FIELDS({1, verdict}, {2, suspects})
};

/// How a node's part in an attempt ended. Nothing of the attempt is left there, unless it says so.
struct Outcome {
  enum class Kind : std::uint8_t {
    kEnded,         ///< The script ended, or the node was told to stop.
    kVanished,      ///< Its keeper was killed, or the node went down.
    kNodeBroken,    ///< With this kind and the next two, the script has not run.
    kNodeUnsuited,  ///< For example, the working directory is missing.
    kUserUnknown,
  };

  Kind kind = Kind::kEnded;
  std::string problem;               ///< For each kind but the first.
  std::optional<ExitStatus> status;  ///< If the script ran here.
  bool was_stopped = false;          ///< By the controller, while it still ran.
  bool ran_out_of_time = false;
  bool ran_out_of_memory = false;   ///< By its own doing.
  std::uint64_t process_limit = 0;  ///< Set if that limit has refused it a process or a thread.
  std::optional<model::FirstFailure> first_failure;
  model::Usage usage;
  model::Profile profile;
  std::optional<Instant> ended;  ///< When the script ended, or else when it was last known to run.
  std::string node_fault;        ///< If set, the node must be drained.
  bool has_survivors = false;    ///< Processes remain in its cgroup, which the agent watches.
  std::vector<model::Step> steps;  ///< Those that the controller has not yet taken.
  std::optional<MachinesFailed> failure;
  std::string
      killed;  ///< The background processes that outlasted the script, and the wait for them.
  bool was_saved = false;  ///< Its processes were ended once a checkpoint of them was whole.

  /// Whether the script ran to an end of its own, on sound machines.
  bool is_result() const { return kind == Kind::kEnded && status && !was_stopped && !failure; }

  MUSTER_FIELDS({1, kind}, {2, problem}, {3, status}, {4, was_stopped}, {5, ran_out_of_time},
                {6, ran_out_of_memory}, {8, usage}, {9, ended}, {10, node_fault},
                {11, has_survivors}, {12, steps}, {13, failure}, {14, killed}, {15, process_limit},
                {16, first_failure}, {17, profile}, {18, was_saved})
};

MUSTER_LABELS(Outcome::Kind, {kEnded, "ended"}, {kVanished, "vanished"},
              {kNodeBroken, "node-broken"}, {kNodeUnsuited, "node-unsuited"},
              {kUserUnknown, "user-unknown"})

/// How to reach a keeper from another host. Its key admits to that one attempt on that one node.
struct KeeperContact {
  os::Addresses addresses;  ///< Empty if it cannot be reached.
  std::string key;
  MUSTER_FIELDS({1, addresses}, {2, key})
};

/// What the first node's keeper needs to know of the others, to schedule steps and to start them.
struct Peers {
  struct Peer {
    KeeperContact contact;
    std::uint32_t hardware = 0;  ///< A position in the list below, as most nodes' parts are alike.
    MUSTER_FIELDS({1, contact}, {2, hardware})
  };
  std::vector<Peer> peers;  ///< For each node of the allocation after the first.
  std::vector<resource::Hardware> hardware;
  MUSTER_FIELDS({1, peers}, {2, hardware})
};

struct Report {
  static constexpr std::string_view kKind = "report";
  AttemptId id;
  bool is_ready = false;
  std::optional<Outcome> outcome;  ///< Kept on the node until the controller says Forget.
  KeeperContact contact;           ///< These two come with `is_ready`.
  resource::Hardware hardware;
  bool outlives_nodes = false;  ///< From the first node, while the script runs.
  std::optional<MachinesFailed> failure;
  bool is_fenced = false;  ///< It is frozen, or has not started, for want of a lease.
  MUSTER_FIELDS({1, id}, {2, is_ready}, {3, outcome}, {4, contact}, {5, hardware},
                {6, outlives_nodes}, {7, failure}, {8, is_fenced})
};

/// Steps that have started or ended. The first node repeats them until it is told StepsTaken.
struct StepRecords {
  static constexpr std::string_view kKind = "steps";
  AttemptId id;
  std::vector<model::Step> steps;
  MUSTER_FIELDS({1, id}, {2, steps})
};

/// All that an attempt has used on one node so far. Each replaces the one before.
struct UsageSample {
  static constexpr std::string_view kKind = "usage-sample";
  AttemptId id;
  model::Usage usage;
  model::Profile profile;
  MUSTER_FIELDS({1, id}, {2, usage}, {3, profile})
};

/// All of a host's checks as they stand. It is sent at each change, and at least once a period.
struct HealthStatus {
  static constexpr std::string_view kKind = "health";
  std::vector<health::Reading> readings;
  Instant sent;
  std::vector<std::pair<std::string, std::string>> actions;  ///< A check, and a repair it tried.
  std::map<JobId, std::uint64_t> bytes_a_second;  ///< Written by each job, while a disk is filling.
  std::map<JobId, std::string> stalled_jobs;      ///< Each with the mounts that hang.

  MUSTER_FIELDS({1, readings}, {2, sent}, {3, actions}, {4, bytes_a_second}, {5, stalled_jobs})
};

/// A node could not confirm that it had frozen or thawed an attempt.
struct PaceFailed {
  static constexpr std::string_view kKind = "pace-failed";
  AttemptId id;
  std::string problem;
  MUSTER_FIELDS({1, id}, {2, problem})
};

/// An attempt that was frozen for want of a lease runs again.
struct Thawed {
  static constexpr std::string_view kKind = "thawed";
  AttemptId id;
  Duration after{};
  MUSTER_FIELDS({1, id}, {2, after})
};

/// A running attempt has been saved or restored, or could not be saved.
struct CheckpointNews {
  static constexpr std::string_view kKind = "checkpoint-news";
  AttemptId id;
  std::string problem;
  bool is_restored = false;
  std::string note;
  MUSTER_FIELDS({1, id}, {2, problem}, {3, is_restored}, {4, note})
};

/// An agent's first message on each connection.
struct Hello {
  static constexpr std::string_view kKind = "hello";
  std::string boot;
  resource::Amounts hardware;
  std::string unenforced;
  std::vector<Report> attempts;
  std::optional<HealthStatus> health;  ///< Empty if it makes no checks.
  Capabilities capabilities = agent_capabilities();
  resource::Geometry geometry;
  Strings gpu_types;  ///< One for each GPU.
  Duration sent{};    ///< By the clock of its leases.
  os::Addresses witness_addresses;
  QueueIdentity queue;                 ///< The latest that it has served.
  std::string version{own_version()};  ///< For people. Only the capabilities decide anything.
  std::string instruction_set;         ///< If it offers checkpoints. They move only between equals.
  MUSTER_FIELDS({1, boot}, {2, hardware}, {3, unenforced}, {4, attempts}, {5, health},
                {6, capabilities}, {7, geometry}, {8, gpu_types}, {9, sent},
                {10, witness_addresses}, {11, queue}, {12, version}, {13, instruction_set})
};

/// A client of an agent's socket.
enum class Channel : std::uint64_t {};

/// A client's call on its way up, or the reply on its way down. With no frame, the client has gone.
struct Relay {
  static constexpr std::string_view kKind = "relay";
  Channel channel{};
  UserId user{};
  std::string frame;
  MUSTER_FIELDS({1, channel}, {2, user}, {3, frame})
};

/// The controller's answer to Hello.
struct Welcome {
  static constexpr std::string_view kKind = "welcome";
  Capabilities capabilities = controller_capabilities();
  MUSTER_FIELDS({1, capabilities})
};

/// Takes the place of Welcome, if the agent has served a queue that this controller does not have.
struct Rejected {
  static constexpr std::string_view kKind = "rejected";
  std::string why;
  MUSTER_FIELDS({1, why})
};

/// The site's settings travel with each attempt, so that a reload need not reach the agents.
struct KeeperSettings {
  std::string prolog;
  std::string epilog;
  Duration hook_limit = 5min;
  Duration kill_after = 30s;
  Duration unkillable_after = 1min;
  bool has_private_tmp = false;
  Duration unnoticed_hang{};  ///< As the health checks have it. Zero where there are none.
  Duration time_to_save{};  ///< If set, the job gets this long for a checkpoint at its time limit.
  MUSTER_FIELDS({1, prolog}, {2, epilog}, {3, hook_limit}, {4, kill_after}, {5, unkillable_after},
                {6, has_private_tmp}, {7, unnoticed_hang}, {8, time_to_save})
};

/// Gives a node its part in an attempt. The first node, which is told last, runs the script.
struct StartAttempt {
  static constexpr std::string_view kKind = "start";
  AttemptId id;
  model::JobName name;
  UserId user{};
  model::JobSpec spec;  ///< With the time limit that the keeper is to enforce.
  FoldedAllocation allocation;
  std::uint32_t position = 0;  ///< This node's, in `allocation`.
  std::uint32_t restarts = 0;
  resource::Amounts node;  ///< All that the cluster takes this node to have.
  KeeperSettings settings;
  model::Payload payload;
  Instant allocated;
  Strings gpu_types;           ///< Of all the node's GPUs, working or not.
  Peers peers;                 ///< For the first node.
  std::vector<JobId> lenders;  ///< The suspended jobs on this node, whose CPUs it may be given.
  std::string checkpoint_name;

  bool is_whole() const { return position < allocation.size() && !spec.components.empty(); }
  MUSTER_FIELDS({1, id}, {2, name}, {3, user}, {4, spec}, {5, allocation}, {6, position},
                {7, restarts}, {8, node}, {9, settings}, {10, payload}, {11, allocated},
                {12, gpu_types}, {13, peers}, {14, checkpoint_name}, {16, lenders})
};

struct StopAttempt {
  static constexpr std::string_view kKind = "stop";
  AttemptId id;
  bool is_stale = false;    ///< If so, it is killed at once, as a later attempt may be running.
  bool has_failed = false;  ///< If so, the node's health checks may explain why.
  Duration time_to_save{};  ///< If set, it first gets this long for a checkpoint.
  MUSTER_FIELDS({1, id}, {2, is_stale}, {3, has_failed}, {4, time_to_save})
};

/// Asks for one try at a checkpoint, which ends the attempt if it succeeds.
struct Vacate {
  static constexpr std::string_view kKind = "vacate";
  AttemptId id;
  MUSTER_FIELDS({1, id})
};

/// The job has ended, so its images are to be removed, with its owner's rights.
struct DropCheckpoint {
  static constexpr std::string_view kKind = "drop-checkpoint";
  UserId user{};
  std::string folder;
  MUSTER_FIELDS({1, user}, {2, folder})
};

/// The outcome is on the controller's disk.
struct Forget {
  static constexpr std::string_view kKind = "forget";
  AttemptId id;
  MUSTER_FIELDS({1, id})
};

/// These records are on the controller's disk. Each has only its number and its end.
struct StepsTaken {
  static constexpr std::string_view kKind = "steps-taken";
  AttemptId id;
  std::vector<model::Step> steps;
  MUSTER_FIELDS({1, id}, {2, steps})
};

/// Tells the first node which nodes the attempt goes on without.
struct NodesLost {
  static constexpr std::string_view kKind = "nodes-lost";
  AttemptId id;
  Strings nodes;
  MUSTER_FIELDS({1, id}, {2, nodes})
};

struct SignalAttempt {
  static constexpr std::string_view kKind = "signal";
  AttemptId id;
  int signal = 0;
  model::SignalTarget target = model::SignalTarget::kScript;
  MUSTER_FIELDS({1, id}, {2, signal}, {3, target})
};

struct StartCommand {
  static constexpr std::string_view kKind = "start-command";
  AttemptId id;
  RunCommand command;
  MUSTER_FIELDS({1, id}, {2, command})
};

/// For the attempt's first node, which answers as it does a command.
struct StartProbe {
  static constexpr std::string_view kKind = "start-probe";
  AttemptId id;
  std::string token;
  Probe probe;
  MUSTER_FIELDS({1, id}, {2, token}, {3, probe})
};

/// Somebody is looking at the attempt's usage, so it is to be sampled often for a while.
struct WatchUsage {
  static constexpr std::string_view kKind = "watch-usage";
  static constexpr Duration kLasts = 20s;
  AttemptId id;
  MUSTER_FIELDS({1, id})
};

/// The agent answers each with a Heartbeat, as it does a Lease with new terms.
struct Ping {
  static constexpr std::string_view kKind = "ping";
  Duration lost_after{};
  MUSTER_FIELDS({1, lost_after})
};

/// What to check, and whether the CPUs are to be capped.
struct Watch {
  static constexpr std::string_view kKind = "watch";
  health::Settings settings;
  bool runs_jobs = true;
  std::uint32_t gpus = 0;
  std::optional<bool> is_slowed;  ///< Empty leaves them as they are.
  MUSTER_FIELDS({1, settings}, {2, runs_jobs}, {3, gpus}, {4, is_slowed})
};

/// Asks for the checks that admit a node to be made again.
struct Recheck {
  static constexpr std::string_view kKind = "recheck";
  Strings forgiven;  ///< These checks first forget what they have found.
  MUSTER_FIELDS({1, forgiven})
};

/// A keeper uses the slower of two paces: the controller's latest and its agent's.
struct SetPace {
  static constexpr std::string_view kKind = "set-pace";
  AttemptId id;
  model::Pace pace = model::Pace::kFull;
  bool is_from_agent = false;
  bool is_last = false;  ///< The job is ending, and may need all of its nodes to tidy up.
  MUSTER_FIELDS({1, id}, {2, pace}, {3, is_from_agent}, {4, is_last})
};

/// Replaces the limit that the first node's keeper enforces. It counts from the script's start.
struct SetTimeLimit {
  static constexpr std::string_view kKind = "set-time-limit";
  AttemptId id;
  std::optional<Duration> limit;
  MUSTER_FIELDS({1, id}, {2, limit})
};

/// A controller that was restored from a backup asks what the node has run.
struct Recall {
  static constexpr std::string_view kKind = "recall";
  MUSTER_FIELDS()
};

/// An attempt whose script has run on this node, and whose outcome a controller has saved.
struct PastAttempt {
  AttemptId id;
  Instant allocated;
  model::Allocation allocation;
  Outcome outcome;
  MUSTER_FIELDS({1, id}, {2, allocated}, {3, allocation}, {4, outcome})
};

/// Nothing unless the script may have run on the node that was given `start`.
std::optional<PastAttempt> as_past(const StartAttempt& start, const Outcome& outcome);

/// The answer to Recall.
struct Recollection {
  static constexpr std::string_view kKind = "recollection";
  Hello hello;
  std::vector<StartAttempt> held;  ///< Without their payloads.
  std::vector<PastAttempt> past;
  MUSTER_FIELDS({1, hello}, {2, held}, {3, past})
};

using FromAgent = std::variant<Hello, Heartbeat, Report, Relay, CommandEnded, HealthStatus,
                               PaceFailed, StepRecords, Testimony, Thawed, Recollection,
                               UsageSample, AskSettings, ConfigCopy, CheckpointNews, Unsupported>;

using ToAgent = std::variant<Welcome, Ping, StartAttempt, StopAttempt, Forget, SignalAttempt,
                             StartCommand, Relay, Watch, Recheck, SetPace, StepsTaken, NodesLost,
                             Lease, Inquiry, Recall, Rejected, StartProbe, WatchUsage, SetTimeLimit,
                             HostSettings, Vacate, DropCheckpoint, Unsupported>;

std::string_view kind_of(const FromAgent& message);
std::string_view kind_of(const ToAgent& message);

std::string encode_up(const FromAgent& message);
std::string encode_down(const ToAgent& message);
Received<FromAgent> decode_up(std::string_view frame);
Received<ToAgent> decode_down(std::string_view frame);

/// What an agent or a keeper says to a message that it does not wholly know. It obeys as much as it
/// can of any other, but starts nothing that it might start wrongly: for those it also reports the
/// failure, and takes the message away.
std::vector<FromAgent> decline(Received<ToAgent>& received);

}  // namespace muster::protocol
