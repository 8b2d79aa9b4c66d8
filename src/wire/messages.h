#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/environment.h"
#include "base/fields.h"
#include "base/ids.h"
#include "model/launch.h"
#include "os/limits.h"
#include "os/network.h"
#include "verdict/reading.h"
#include "verdict/reports.h"
#include "wire/farm_messages.h"
#include "wire/link.h"
#include "wire/mpi_messages.h"

/// What the leader and the shepherds of a launch say to each other.
namespace muster::wire {

/// A job's nodes are upgraded one by one, so this never rises. Releases mix by their kinds and
/// tags.
inline constexpr std::uint32_t kProtocolVersion = 4;

// Forming the tree.

/// A shepherd's first message on each connection. Connections are numbered, because a report on an
/// old one can reach the leader after a report on a newer one that took another path.
struct Hello {
  static constexpr std::string_view kKind = "hello";
  std::uint32_t connection = 0;
  MUSTER_FIELDS({1, connection})
};

/// Sent up by a parent, on behalf of the child that said Hello.
struct Joined {
  static constexpr std::string_view kKind = "joined";
  std::uint32_t connection = 0;
  std::optional<ShepherdId> parent;  ///< Nothing for the leader.
  MUSTER_FIELDS({1, connection}, {2, parent})
};

/// Sent up by a parent when a child has gone, with all below it.
struct Lost {
  static constexpr std::string_view kKind = "lost";
  enum class How : std::uint8_t { kClosed = 0, kUnreachable = 1, kStalled = 2 };
  std::uint32_t connection = 0;
  How how = How::kClosed;
  MUSTER_FIELDS({1, connection}, {2, how})
};

/// Goes one hop only, in either direction.
struct Heartbeat {
  static constexpr std::string_view kKind = "heartbeat";
  bool suspending = false;
  Duration sent{};  ///< By the child's count of ticks. A parent gives back the last that it heard.
  MUSTER_FIELDS({1, suspending}, {2, sent})
};

/// What is the same on every host. Each parent gives it to the children that join it.
struct Job {
  static constexpr std::string_view kKind = "job";
  std::string launch_name;
  std::vector<model::Program> programs;
  Environment environment;
  std::string directory;
  std::uint32_t umask = 0;
  std::vector<os::ResourceLimit> limits;
  resource::Binding binding;
  Duration lost_after{};
  std::uint32_t output_window = 0;  ///< How many bytes a host may have on their way to the leader.
  bool may_relay = false;
  bool skip_checks = false;
  bool crash_stacks = false;
  model::InputOptions input;
  bool show_prompts = false;  ///< Rank 0's unfinished lines are sent when it pauses.
  std::uint32_t restart_count = 0;
  bool is_slurm_step = false;
  bool serves_mpi = true;
  model::TaskHooks hooks;
  bool needs_topology = false;
  bool needs_gpus = false;
  bool may_run_again = false;  ///< A lost host's work is started elsewhere.
  bool for_torch = false;

  MUSTER_FIELDS({1, launch_name}, {2, programs}, {3, environment}, {4, directory}, {5, umask},
                {6, limits}, {7, binding}, {8, lost_after}, {9, output_window}, {10, may_relay},
                {11, skip_checks}, {12, crash_stacks}, {13, input}, {14, show_prompts},
                {15, restart_count}, {16, is_slurm_step}, {17, serves_mpi}, {18, hooks},
                {19, needs_topology}, {20, needs_gpus}, {21, may_run_again}, {22, for_torch})
};

/// What a host has for a job that runs with --torch.
struct TorchOffer {
  std::uint32_t gpus = 0;
  /// Where rank 0 could await the others. The port is kept free until the ranks start. The leader's
  /// own host may not know by which address the others reach it, and then gives none.
  os::Address rendezvous;
  MUSTER_FIELDS({1, gpus}, {2, rendezvous})
};

/// A host's answer to the roll call.
struct Checked {
  static constexpr std::string_view kKind = "checked";
  std::optional<verdict::HostProblem> problem;
  std::uint32_t capacity = 0;  ///< How many ranks its hardware has room for.
  os::Addresses addresses;     ///< Where it awaits children.
  TorchOffer torch;
  MUSTER_FIELDS({1, problem}, {2, capacity}, {3, addresses}, {4, torch})
};

/// Asks a shepherd to send Checked again.
struct Confirm {
  static constexpr std::string_view kKind = "confirm";
  MUSTER_FIELDS()
};

/// Tells a shepherd to leave its parent and join the one at `parent`.
struct Move {
  static constexpr std::string_view kKind = "move";
  os::Addresses parent;
  MUSTER_FIELDS({1, parent})
};

/// Has a shepherd run the command that starts one of its children, such as ssh.
struct MakeCall {
  static constexpr std::string_view kKind = "make-call";
  std::uint32_t call = 0;
  Strings arguments;
  std::string input;
  MUSTER_FIELDS({1, call}, {2, arguments}, {3, input})
};

/// To a shepherd: end the command of a MakeCall. From it: that command has ended.
struct EndOfCall {
  static constexpr std::string_view kKind = "end-of-call";
  std::uint32_t call = 0;
  MUSTER_FIELDS({1, call})
};

/// This shepherd is not needed.
struct Dismiss {
  static constexpr std::string_view kKind = "dismiss";
  MUSTER_FIELDS()
};

/// Between the leader and a shepherd in a tree: how many of the other's messages have arrived.
struct Received {
  static constexpr std::string_view kKind = "received";
  std::uint64_t count = 0;
  bool resumes = false;  ///< The shepherd has a new parent, and the rest are to be sent again.
  MUSTER_FIELDS({1, count}, {2, resumes})
};

// Running ranks.

/// Where a rank is bound, in the forms that PMIx passes on.
struct RankLocality {
  std::string cpus;
  std::string locality;
  MUSTER_FIELDS({1, cpus}, {2, locality})
};

struct StartWorld {
  static constexpr std::string_view kKind = "start-world";
  Layout layout;
  std::vector<model::Program> programs;  ///< Empty for those of the Job.
  Entries preput;
  std::vector<RankLocality> localities;   ///< From a shepherd to muster-pmix, for its bound ranks.
  std::optional<os::Address> rendezvous;  ///< With --torch, where rank 0 awaits the others.
  MUSTER_FIELDS({1, layout}, {2, programs}, {3, preput}, {4, localities}, {5, rendezvous})
};

/// All of a world's ranks have ended.
struct ForgetWorld {
  static constexpr std::string_view kKind = "forget-world";
  WorldId world{};
  MUSTER_FIELDS({1, world})
};

/// The first of a world's ranks on this host has called MPI_Init.
struct MpiStarted {
  static constexpr std::string_view kKind = "mpi-started";
  WorldId world{};
  MUSTER_FIELDS({1, world})
};

enum class Channel : std::uint8_t { kStdout = 0, kStderr = 1 };

struct Output {
  static constexpr std::string_view kKind = "output";
  ProcessId process;
  Channel channel = Channel::kStdout;
  Bytes bytes;
  MUSTER_FIELDS({1, process}, {2, channel}, {3, bytes})
};

/// So many bytes of Output have been written, and as many more may be sent.
struct Credit {
  static constexpr std::string_view kKind = "credit";
  std::uint32_t bytes = 0;
  MUSTER_FIELDS({1, bytes})
};

/// Bytes for the stdin of the ranks that read it. An empty message marks the end.
struct Input {
  static constexpr std::string_view kKind = "input";
  std::string bytes;
  MUSTER_FIELDS({1, bytes})
};

/// How much of the Input a host's ranks have taken, counted from its start.
struct InputTaken {
  static constexpr std::string_view kKind = "input-taken";
  static constexpr std::uint64_t kPieceBytes = 256 * kKiB;   ///< Sent ahead of the fastest rank.
  static constexpr std::uint64_t kMostLagBytes = 64 * kMiB;  ///< Held for the slowest.
  std::uint64_t by_fastest = 0;
  std::optional<std::uint64_t> by_slowest;  ///< Nothing once no rank there reads any more.
  MUSTER_FIELDS({1, by_fastest}, {2, by_slowest})
};

/// Downwards, a signal to give the ranks. Upwards, one that the shepherd itself was sent.
struct Signal {
  static constexpr std::string_view kKind = "signal";
  int signal = 0;
  MUSTER_FIELDS({1, signal})
};

/// A line for the user that is not the job's output.
struct Notice {
  static constexpr std::string_view kKind = "notice";
  std::string text;
  std::string topic;  ///< Only the first notice on a topic is shown. Empty to show them all.
  MUSTER_FIELDS({1, text}, {2, topic})
};

struct SampleRanks {
  static constexpr std::string_view kKind = "sample-ranks";
  std::uint32_t round = 0;
  Duration watch{};  ///< For how long to see whether they make progress. 0 for the stacks alone.
  bool follow_calls = false;  ///< Whether to prove that a rank stayed inside one call.
  MUSTER_FIELDS({1, round}, {2, watch}, {3, follow_calls})
};

struct RankSamples {
  static constexpr std::string_view kKind = "rank-samples";
  std::uint32_t round = 0;
  std::vector<verdict::RankSample> samples;
  Strings hosts;  ///< Each sample's host. The leader fills it in for `muster stacks`.
  MUSTER_FIELDS({1, round}, {2, samples}, {3, hosts})
};

/// Tells a shepherd to end whatever still runs, send the rest of its output, clean up, and answer
/// with Finished.
struct Finish {
  static constexpr std::string_view kKind = "finish";
  Duration grace{};            ///< Between SIGTERM and SIGKILL.
  bool has_succeeded = false;  ///< If so, what the ranks have left running gets longer to finish.
  MUSTER_FIELDS({1, grace}, {2, has_succeeded})
};

struct Finished {
  static constexpr std::string_view kKind = "finished";
  MUSTER_FIELDS()
};

/// Asks for the ends of the files that a failed rank has just written.
struct FindFiles {
  static constexpr std::string_view kKind = "find-files";
  static constexpr Duration kLimit = 2s;  ///< A file system that hangs delays a verdict so long.
  ProcessId process;
  Strings passed_over;  ///< The files that the launch's own output goes to.
  MUSTER_FIELDS({1, process}, {2, passed_over})
};

struct FilesFound {
  static constexpr std::string_view kKind = "files-found";
  std::vector<verdict::Tail> files;
  MUSTER_FIELDS({1, files})
};

using AnyMessage =
    std::variant<Hello, Joined, Lost, Heartbeat, Job, Checked, Confirm, Move, MakeCall, EndOfCall,
                 Dismiss, Received, StartWorld, ForgetWorld, MpiStarted, Output, Credit, Input,
                 InputTaken, Signal, Notice, SampleRanks, RankSamples, Finish, Finished,
                 verdict::RankReport, Fence, Spawn, Publish, Unpublish, Lookup, Fetch, Answer,
                 ClientEvent, WorldRegistered, OpenFarm, Inventory, RunTasks, TaskOutput,
                 TasksEnded, FindFiles, FilesFound>;

/// Copying or destroying so wide a variant takes seconds to compile, so that is done in one file.
struct Message : AnyMessage {
  using AnyMessage::AnyMessage;
  Message(const Message& other);
  Message(Message&& other) noexcept;
  Message& operator=(const Message& other);
  Message& operator=(Message&& other) noexcept;
  ~Message();
};

/// A message that is encoded once, however many links it crosses.
struct Packet {
  std::string kind;
  Bytes body;

  template <class Alternative>
  bool is() const {
    return kind == Alternative::kKind;
  }
};

Packet pack(const Message& message);

/// Nothing if it is malformed, or of a kind that we do not know.
std::optional<Message> unpack(const Packet& packet);

/// Whether it has a kind, a tag or a label that only a later release knows.
bool is_of_later_release(const Packet& packet);

/// A frame: the version, the kind and some shepherds, then the message. Going up, the shepherd is
/// the sender; going down, they are the recipients.
struct Envelope {
  std::vector<ShepherdId> shepherds;
  Packet packet;
};

void send(Link& link, std::span<const ShepherdId> shepherds, const Packet& packet);
std::optional<Envelope> open_envelope(const Bytes& frame);

/// For a link with one process at each end, where frames need no address.
void send(Link& link, const Message& message);
std::optional<Message> open_message(const Bytes& frame);

}  // namespace muster::wire
