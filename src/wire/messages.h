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
#include "os/limits.h"
#include "os/network.h"
#include "request/launch.h"
#include "verdict/reports.h"
#include "wire/farm_messages.h"
#include "wire/link.h"
#include "wire/mpi_messages.h"

/// What the leader and the shepherds of a launch say to each other.
namespace muster::wire {

inline constexpr std::uint32_t kProtocolVersion = 1;

// Forming the tree.

/// A shepherd's first words on each connection. They are numbered, for news of an old connection
/// can reach the leader after news of a newer one that took another path.
struct Hello {
  std::uint32_t connection = 0;
  MUSTER_FIELDS(connection)
};

/// Sent up by a parent, on behalf of the child that said Hello.
struct Joined {
  std::uint32_t connection = 0;
  std::optional<ShepherdId> parent;  ///< Nothing for the leader.
  MUSTER_FIELDS(connection, parent)
};

/// Likewise, for a child that has gone, and all below it.
struct Lost {
  enum class How : std::uint8_t { kClosed, kUnreachable, kStalled };
  std::uint32_t connection = 0;
  How how = How::kClosed;
  MUSTER_FIELDS(connection, how)
};

/// Goes one hop only, in either direction.
struct Heartbeat {
  bool suspending = false;
  MUSTER_FIELDS(suspending)
};

/// What is the same on every host. Each parent gives it to the children that join it.
struct Job {
  std::string launch_name;
  std::vector<request::Program> programs;
  Environment environment;
  std::string directory;
  std::uint32_t umask = 0;
  std::vector<os::ResourceLimit> limits;
  request::Binding binding;
  Duration lost_after{};
  std::uint32_t output_window = 0;  ///< How many bytes a host may have on their way to the leader.
  bool may_relay = false;
  bool skip_checks = false;
  bool crash_stacks = false;
  bool forward_input = false;
  bool show_prompts = false;  ///< Rank 0's unfinished lines are sent when it pauses.
  std::uint32_t restart_count = 0;
  Environment rank_variables;
  bool serves_mpi = true;
  MUSTER_FIELDS(launch_name, programs, environment, directory, umask, limits, binding, lost_after,
                output_window, may_relay, skip_checks, crash_stacks, forward_input, show_prompts,
                restart_count, rank_variables, serves_mpi)
};

/// A host's answer to the roll call.
struct Checked {
  std::optional<verdict::HostProblem> problem;
  std::uint32_t room = 0;   ///< How many ranks its hardware has room for.
  os::Addresses addresses;  ///< Where it awaits children.
  MUSTER_FIELDS(problem, room, addresses)
};

/// Say Checked again.
struct Confirm {
  MUSTER_FIELDS()
};

/// Leave this parent, and join the one at `parent`.
struct Move {
  os::Addresses parent;
  MUSTER_FIELDS(parent)
};

/// This shepherd is not needed.
struct Dismiss {
  MUSTER_FIELDS()
};

// Running ranks.

struct StartWorld {
  Layout layout;
  std::vector<request::Program> programs;  ///< Empty for those of the Job.
  Entries preput;
  MUSTER_FIELDS(layout, programs, preput)
};

/// All of a world's ranks have ended.
struct ForgetWorld {
  WorldId world{};
  MUSTER_FIELDS(world)
};

/// The first of a world's ranks on this host has called MPI_Init.
struct MpiStarted {
  WorldId world{};
  MUSTER_FIELDS(world)
};

enum class Channel : std::uint8_t { kStdout, kStderr };

struct Output {
  ProcessId process;
  Channel channel = Channel::kStdout;
  std::string bytes;
  MUSTER_FIELDS(process, channel, bytes)
};

/// So many bytes of Output, or of Input, have been written, and as many more may be sent.
struct Credit {
  std::uint32_t bytes = 0;
  MUSTER_FIELDS(bytes)
};

/// For rank 0's stdin. Empty at the end.
struct Input {
  std::string bytes;
  MUSTER_FIELDS(bytes)
};

/// Downwards, a signal to give the ranks. Upwards, one that the shepherd itself was sent.
struct Signal {
  int signal = 0;
  MUSTER_FIELDS(signal)
};

/// A line for the user that is not the job's output.
struct Notice {
  std::string text;
  std::string topic;  ///< Only the first notice on a topic is shown. Empty to show them all.
  MUSTER_FIELDS(text, topic)
};

struct SampleRanks {
  std::uint32_t round = 0;
  Duration watch{};  ///< For how long to see whether they make progress. 0 for the stacks alone.
  bool follow_mpi_calls = false;  ///< Whether to prove that a rank stayed inside one call.
  MUSTER_FIELDS(round, watch, follow_mpi_calls)
};

struct RankSamples {
  std::uint32_t round = 0;
  std::vector<verdict::RankSample> samples;
  Strings hosts;  ///< That of each sample. The leader fills it in for `muster stacks`.
  MUSTER_FIELDS(round, samples, hosts)
};

/// End whatever still runs, send the rest of its output, clean up, and say Finished.
struct Finish {
  Duration grace{};  ///< Between SIGTERM and SIGKILL.
  MUSTER_FIELDS(grace)
};

struct Finished {
  MUSTER_FIELDS()
};

/// A message's position here is its kind on the wire, so add new ones at the end.
using AnyMessage =
    std::variant<Hello, Joined, Lost, Heartbeat, Job, Checked, Confirm, Move, Dismiss, StartWorld,
                 ForgetWorld, MpiStarted, Output, Credit, Input, Signal, Notice, SampleRanks,
                 RankSamples, Finish, Finished, verdict::RankReport, Fence, Spawn, Publish,
                 Unpublish, Lookup, Fetch, Answer, ClientEvent, WorldRegistered, OpenFarm,
                 Inventory, RunTasks, TaskOutput, TasksEnded>;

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
  std::uint32_t kind = 0;
  SharedBytes body;

  template <class Alternative>
  bool is() const {
    return kind == Message(std::in_place_type<Alternative>).index();
  }
};

Packet pack(const Message& message);

/// Nothing if it is malformed, or of a kind that we do not know.
std::optional<Message> unpack(const Packet& packet);

/// A frame: the version, the kind and some shepherds, then the message. Going up, the shepherd is
/// the sender; going down, they are the recipients.
struct Envelope {
  std::vector<ShepherdId> shepherds;
  Packet packet;
};

void send(Link& link, std::span<const ShepherdId> shepherds, const Packet& packet);
std::optional<Envelope> open_envelope(std::string_view frame);

/// For a link with one process at each end, where frames need no address.
void send(Link& link, const Message& message);
std::optional<Message> open_message(std::string_view frame);

}  // namespace muster::wire
