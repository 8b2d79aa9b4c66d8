#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/ids.h"
#include "base/text.h"
#include "model/launch.h"
#include "wire/bytes.h"

/// What an MPI library asks of its launcher, in one form for both PMI-1 and PMIx.
namespace muster::wire {

enum class Protocol : std::uint8_t { kPmi = 0, kPmix = 1 };

/// Where a world's ranks are.
struct Layout {
  WorldId world{};
  Strings hosts;                             ///< In order of their first rank.
  std::vector<std::uint32_t> host_of_rank;   ///< Positions in `hosts`.
  std::vector<std::uint32_t> program_sizes;  ///< Each program's ranks follow the last one's.
  std::uint32_t universe_size = 0;
  std::optional<ProcessId> parent;  ///< Who spawned it.
  MUSTER_FIELDS({1, world}, {2, hosts}, {3, host_of_rank}, {4, program_sizes}, {5, universe_size},
                {6, parent})
};

std::vector<Rank> ranks_on(const Layout& layout, std::string_view host);

/// The position of the rank's program, which is its MPI_APPNUM.
std::uint32_t program_of(const Layout& layout, Rank rank);

struct Entry {
  std::string key;
  std::string value;
  bool is_text = true;
  bool read_once = false;
  MUSTER_FIELDS({1, key}, {2, value}, {3, is_text}, {4, read_once})
};

using Entries = std::vector<Entry>;

/// Identifies a question within its host, so that the Answer finds its way back.
struct Question {
  Protocol protocol = Protocol::kPmi;
  std::uint64_t number = 0;
  MUSTER_FIELDS({1, protocol}, {2, number})
};

/// One host has arrived at a barrier. When all hosts of `members` have, each gets an Answer with
/// their data joined end to end.
struct Fence {
  static constexpr std::string_view kKind = "fence";
  Question question;
  std::vector<ProcessId> members;
  bool connects_worlds = false;  ///< The Answer then has the layout of each world named.
  std::string data;
  MUSTER_FIELDS({1, question}, {2, members}, {3, connects_worlds}, {4, data})
};

/// Every host at a fence asks the same Question, so that one Answer serves them all.
Question question_of(Protocol protocol, const Fence& fence);

struct SpawnProgram {
  model::Program program;
  std::string host;  ///< A list of hosts to choose among. Empty for any.
  MUSTER_FIELDS({1, program}, {2, host})
};

struct Spawn {
  static constexpr std::string_view kKind = "spawn";
  Question question;
  ProcessId parent;
  std::vector<SpawnProgram> programs;
  Entries preput;  ///< Goes into the new world's PMI store before it starts.
  MUSTER_FIELDS({1, question}, {2, parent}, {3, programs}, {4, preput})
};

struct Publish {
  static constexpr std::string_view kKind = "publish";
  Question question;
  Entries entries;
  MUSTER_FIELDS({1, question}, {2, entries})
};

struct Unpublish {
  static constexpr std::string_view kKind = "unpublish";
  Question question;
  Strings keys;
  MUSTER_FIELDS({1, question}, {2, keys})
};

struct Lookup {
  static constexpr std::string_view kKind = "lookup";
  Question question;
  Strings keys;
  bool wait = false;
  MUSTER_FIELDS({1, question}, {2, keys}, {3, wait})
};

/// Asks for what one process has committed to PMIx. The leader passes it on to that process's host.
struct Fetch {
  static constexpr std::string_view kKind = "fetch";
  Question question;
  ProcessId process;
  MUSTER_FIELDS({1, question}, {2, process})
};

struct Answer {
  static constexpr std::string_view kKind = "answer";
  Question question;
  bool ok = true;
  Bytes data;
  Entries entries;
  std::vector<Layout> layouts;  ///< For a Spawn, that of the new world.
  MUSTER_FIELDS({1, question}, {2, ok}, {3, data}, {4, entries}, {5, layouts})
};

/// A step in one rank's dealings with its PMI or PMIx server.
struct ClientEvent {
  static constexpr std::string_view kKind = "client-event";
  enum class Kind : std::uint8_t {
    kConnected = 0,
    kFinalised = 1,
    kAborted = 2,
    kUnserved = 3,
    kServerFailed = 4
  };
  Kind kind = Kind::kConnected;
  ProcessId process;
  int abort_code = 0;
  std::string complaint;  ///< Why it cannot be served.
  MUSTER_FIELDS({1, kind}, {2, process}, {3, abort_code}, {4, complaint})
};

/// The PMIx server is ready for this world's ranks.
struct WorldRegistered {
  static constexpr std::string_view kKind = "world-registered";
  WorldId world{};
  MUSTER_FIELDS({1, world})
};

/// A world's name is its PMI store's and its PMIx namespace. MPICH names files in /dev/shm after
/// it, so it differs for each launch; Open MPI reads the number after the @.
std::string world_name(std::string_view launch_name, WorldId world);
std::optional<WorldId> parse_world_name(std::string_view launch_name, std::string_view name);

}  // namespace muster::wire
