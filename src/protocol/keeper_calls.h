#pragma once

#include "protocol/agent_messages.h"
#include "protocol/calls.h"
#include "schedule/steps/step_scheduler.h"
#include "verdict/slow/probe.h"

/// What a job's own commands ask of its keepers, with no need of the controller. The first node's
/// keeper answers all of these. The others take only Introduce, RunCommand, SignalAttempt,
/// ProbeNode and AskRunning, and answer the rest with AskTheFirst.
namespace muster::protocol {

/// Where the keeper listens for the processes of its own node.
inline std::string keeper_call_socket(std::string_view token) {
  return "muster-steps-" + std::string(token);
}

struct JobFacts {
  static constexpr std::string_view kKind = "job-facts";
  JobId id{};
  model::JobName name;
  std::string job_name;
  bool appends = false;
  bool is_of_slurm = false;
  std::vector<Environment> components;  ///< As dialect::component_variables gives them.
  std::optional<model::Verdict> hang;   ///< Set if it stood still just before its time limit.
  bool is_out_of_time = false;          ///< It is being ended at its time limit.
  MUSTER_FIELDS({1, id}, {2, name}, {3, job_name}, {4, appends}, {5, is_of_slurm}, {6, components},
                {7, hang}, {8, is_out_of_time})
};

struct AskJob {
  static constexpr std::string_view kKind = "ask-job";
  MUSTER_FIELDS()
};

struct KeeperFound {
  static constexpr std::string_view kKind = "keeper-found";
  KeeperContact first;
  std::optional<KeeperContact> other;  ///< Nothing if the first was asked for.
  MUSTER_FIELDS({1, first}, {2, other})
};

struct AskTheFirst {
  static constexpr std::string_view kKind = "ask-the-first";
  KeeperContact first;
  MUSTER_FIELDS({1, first})
};

struct FindKeeper {
  static constexpr std::string_view kKind = "find-keeper";
  std::string node;  ///< Empty for the first.
  MUSTER_FIELDS({1, node})
};

/// Tells another node's keeper where the first is. It has no answer.
struct Introduce {
  static constexpr std::string_view kKind = "introduce";
  KeeperContact first;
  MUSTER_FIELDS({1, first})
};

/// Answered by StepBegun, after a StepWaits if it must wait. The step holds what it was given until
/// EndStep comes, or the connection closes.
struct BeginStep {
  static constexpr std::string_view kKind = "begin-step";
  std::string name;
  schedule::StepRequest request;
  MUSTER_FIELDS({1, name}, {2, request})
};

struct StepWaits {
  static constexpr std::string_view kKind = "step-waits";
  MUSTER_FIELDS()
};

struct StepBegun {
  static constexpr std::string_view kKind = "step-begun";
  std::uint32_t number = 0;
  schedule::StepLayout layout;
  MUSTER_FIELDS({1, number}, {2, layout})
};

struct EndStep {
  static constexpr std::string_view kKind = "end-step";
  ExitStatus status;
  model::StepUsage usage;
  MUSTER_FIELDS({1, status}, {2, usage})
};

/// An srun sends this only if it has failed. Other launches always do, so that they can be
/// numbered.
struct LaunchEnded {
  static constexpr std::string_view kKind = "launch-ended";
  std::optional<std::uint32_t> step;  ///< For an srun.
  std::optional<model::Verdict> failure;
  MUSTER_FIELDS({1, step}, {2, failure})
};

/// A launch can do without nodes, so the loss of one other than the first is not to end the job.
struct OutliveNodes {
  static constexpr std::string_view kKind = "outlive-nodes";
  MUSTER_FIELDS()
};

struct Running {
  static constexpr std::string_view kKind = "running";
  std::int32_t keeper = 0;  ///< Its process.

  MUSTER_FIELDS({1, keeper})
};

/// Refused unless a process that joins the job now is sure to be ended with it.
struct AskRunning {
  static constexpr std::string_view kKind = "ask-running";
  MUSTER_FIELDS()
};

/// Answered by a NodeProbe.
struct ProbeNode {
  static constexpr std::string_view kKind = "probe-node";
  Probe probe;
  MUSTER_FIELDS({1, probe})
};

/// What a keeper gives `muster cluster read-log` on stdin. It answers with a FirstFailure, if any.
struct EndedJob {
  Strings output_files;
  /// How many bytes of each are from before this attempt. Nothing if other jobs write to it too.
  std::vector<std::optional<std::uint64_t>> output_starts;
  Instant started;
  Instant ended;
  std::vector<std::uint64_t> numbers;  ///< Its id and any index, which may be in its files' names.
  ExitStatus status;
  bool ran_out_of_time = false;
  std::optional<model::FirstFailure> failed_step;
  std::string script;
  MUSTER_FIELDS({1, output_files}, {2, output_starts}, {3, started}, {4, ended}, {5, numbers},
                {6, status}, {7, ran_out_of_time}, {8, failed_step}, {9, script})
};

using KeeperCall =
    std::variant<AskJob, FindKeeper, Introduce, BeginStep, EndStep, RunCommand, SignalAttempt,
                 OutliveNodes, MachinesFailed, AskRunning, LaunchEnded, ProbeNode>;
using KeeperReply = std::variant<Refused, Done, JobFacts, KeeperFound, AskTheFirst, StepWaits,
                                 StepBegun, CommandEnded, Running, verdict::NodeProbe>;

std::string encode_keeper_call(const KeeperCall& call);
std::string encode_keeper_reply(const KeeperReply& reply);
Received<KeeperCall> decode_keeper_call(std::string_view frame);
Received<KeeperReply> decode_keeper_reply(std::string_view frame);

}  // namespace muster::protocol
