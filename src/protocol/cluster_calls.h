#pragma once

#include "model/spec.h"
#include "protocol/health_calls.h"
#include "protocol/node_load.h"

/// The calls about the nodes and the controller.
namespace muster::protocol {

struct NodeView {
  std::string name;
  std::string state;
  std::string reason;
  resource::Amounts total;
  resource::Amounts used;
  Strings features;
  Strings queues;
  std::vector<JobId> jobs;
  std::string unenforced;
  std::vector<CheckView> checks;
  std::optional<std::int64_t> millidegrees;  ///< Celsius, at its hottest sensor.
  resource::Geometry geometry;
  std::optional<NodeLoad> load;
  std::string version;            ///< Its agent's, when that last connected.
  bool has_stale_config = false;  ///< It has a whole muster.toml that is not the one in effect.
  MUSTER_FIELDS({1, name}, {2, state}, {3, reason}, {4, total}, {5, used}, {6, features},
                {7, queues}, {8, jobs}, {9, unenforced}, {10, checks}, {11, millidegrees},
                {12, geometry}, {13, load}, {14, version}, {15, has_stale_config})
};

struct NodeList {
  static constexpr std::string_view kKind = "node-list";
  std::vector<NodeView> nodes;
  std::vector<NodeView> login_hosts;  ///< Those that are connected, with no resources.
  std::string version;                ///< The controller's.
  MUSTER_FIELDS({1, nodes}, {2, login_hosts}, {3, version})
};

struct ListNodes {
  static constexpr std::string_view kKind = "list-nodes";
  static constexpr CallRules kRules = kLooks;
  using Reply = NodeList;

  MUSTER_FIELDS()
};

struct MarkNodes {
  static constexpr std::string_view kKind = "mark-nodes";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "drain or resume nodes"};
  using Reply = Done;

  enum class Mark : std::uint8_t { kDrained, kResumed, kPoweredOff };
  Mark mark = Mark::kDrained;
  Strings nodes;
  std::string reason;
  MUSTER_FIELDS({1, mark}, {2, nodes}, {3, reason})
};

MUSTER_LABELS(MarkNodes::Mark, {kDrained, "drained"}, {kResumed, "resumed"}, {kPoweredOff, "off"})

/// Has each node rebooted once it is idle.
struct RebootNodes {
  static constexpr std::string_view kKind = "reboot-nodes";
  static constexpr CallRules kRules{
      .access = Access::kAdmin, .action = "reboot nodes", .is_repeatable = false};
  using Reply = Done;

  Strings nodes;
  std::string reason;
  bool drains = false;   ///< They take no new job meanwhile.
  bool resumes = false;  ///< Afterwards an administrator's drain is undone too.
  MUSTER_FIELDS({1, nodes}, {2, reason}, {3, drains}, {4, resumes})
};

struct CancelReboots {
  static constexpr std::string_view kKind = "cancel-reboots";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "cancel a reboot"};
  using Reply = Done;

  Strings nodes;
  MUSTER_FIELDS({1, nodes})
};

struct QueueView {
  std::string name;
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::int32_t priority = 0;
  bool is_stopped = false;  ///< It starts no job.
  bool is_closed = false;   ///< It takes no new job.
  bool is_background = false;
  bool suspends = false;  ///< Its jobs are preempted by suspension where that is enough.
  MUSTER_FIELDS({1, name}, {2, default_time}, {3, max_time}, {4, priority}, {5, is_stopped},
                {6, is_closed}, {7, is_background}, {8, suspends})
};

/// What is not set stays as it is.
struct MarkQueues {
  static constexpr std::string_view kKind = "mark-queues";
  static constexpr CallRules kRules{.access = Access::kAdmin,
                                    .action = "stop, start, close or open a queue"};
  using Reply = Done;

  Strings queues;
  std::optional<bool> is_stopped;
  std::optional<bool> is_closed;
  MUSTER_FIELDS({1, queues}, {2, is_stopped}, {3, is_closed})
};

struct Description {
  static constexpr std::string_view kKind = "description";
  std::string controller;
  std::vector<QueueView> queues;  ///< The first is the default.
  JobId last_id{};
  std::uint32_t max_jobs = 0;
  Strings capabilities;  ///< The kinds of the calls that it takes.
  std::string web_url;
  MUSTER_FIELDS({1, controller}, {2, queues}, {3, last_id}, {4, max_jobs}, {5, capabilities},
                {6, web_url})
};

struct Describe {
  static constexpr std::string_view kKind = "describe";
  static constexpr CallRules kRules = kLooks;
  using Reply = Description;

  MUSTER_FIELDS()
};

struct Reload {
  static constexpr std::string_view kKind = "reload";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "reload the cluster"};
  using Reply = Done;

  MUSTER_FIELDS()
};

struct BackupPiece {
  static constexpr std::string_view kKind = "backup-piece";
  std::uint64_t size = 0;  ///< Of the whole.
  std::string bytes;
  MUSTER_FIELDS({1, size}, {2, bytes})
};

/// Reads the database as it was when the first piece was asked for.
struct ReadBackup {
  static constexpr std::string_view kKind = "read-backup";
  static constexpr CallRules kRules{
      .access = Access::kAdmin, .action = "back up the queue", .latency = Latency::kLong};
  using Reply = BackupPiece;
  std::uint64_t backup = 0;  ///< Any number, which is the same for all of the pieces.
  std::uint64_t offset = 0;
  MUSTER_FIELDS({1, backup}, {2, offset})
};

/// The reply counts the jobs that stay in the queue.
struct ShutDown {
  static constexpr std::string_view kKind = "shut-down";
  static constexpr CallRules kRules{.access = Access::kAdmin, .action = "stop the controller"};
  using Reply = Done;

  MUSTER_FIELDS()
};

}  // namespace muster::protocol
