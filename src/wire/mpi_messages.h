#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/ids.h"
#include "base/text.h"
#include "request/launch.h"

/// What an MPI library asks of its launcher, in one form for both PMI-1 and PMIx.
namespace muster::wire {

enum class Protocol : std::uint8_t { kPmi, kPmix };

/// Where a world's ranks are.
struct Layout {
  WorldId world{};
  Strings hosts;                             ///< In order of their first rank.
  std::vector<std::uint32_t> host_of_rank;   ///< Positions in `hosts`.
  std::vector<std::uint32_t> program_sizes;  ///< Each program's ranks follow the last one's.
  std::uint32_t universe_size = 0;
  std::optional<ProcessId> parent;  ///< Who spawned it.
  MUSTER_FIELDS(world, hosts, host_of_rank, program_sizes, universe_size, parent)
};

std::vector<Rank> ranks_on(const Layout& layout, std::string_view host);

/// The position of the rank's program, which is its MPI_APPNUM.
std::uint32_t program_of(const Layout& layout, Rank rank);

struct Entry {
  std::string key;
  std::string value;
  bool is_text = true;
  bool read_once = false;
  MUSTER_FIELDS(key, value, is_text, read_once)
};

using Entries = std::vector<Entry>;

/// Identifies a question within its host, so that the Answer finds its way back.
struct Question {
  Protocol protocol = Protocol::kPmi;
  std::uint64_t number = 0;
  MUSTER_FIELDS(protocol, number)
};

/// One host has arrived at a barrier. When all hosts of `members` have, each gets an Answer with
/// their data joined end to end.
struct Fence {
  Question question;
  std::vector<ProcessId> members;
  bool connects_worlds = false;  ///< The Answer then has the layout of each world named.
  std::string data;
  MUSTER_FIELDS(question, members, connects_worlds, data)
};

/// Every host at a fence asks the same Question, so that one Answer serves them all.
Question question_of(Protocol protocol, const Fence& fence);

struct SpawnProgram {
  request::Program program;
  std::string host;  ///< A list of hosts to choose among. Empty for any.
  MUSTER_FIELDS(program, host)
};

struct Spawn {
  Question question;
  ProcessId parent;
  std::vector<SpawnProgram> programs;
  Entries preput;  ///< Goes into the new world's PMI store before it starts.
  MUSTER_FIELDS(question, parent, programs, preput)
};

struct Publish {
  Question question;
  Entries entries;
  MUSTER_FIELDS(question, entries)
};

struct Unpublish {
  Question question;
  Strings keys;
  MUSTER_FIELDS(question, keys)
};

struct Lookup {
  Question question;
  Strings keys;
  bool wait = false;
  MUSTER_FIELDS(question, keys, wait)
};

/// Asks for what one process has committed to PMIx. The leader passes it on to that process's host.
struct Fetch {
  Question question;
  ProcessId process;
  MUSTER_FIELDS(question, process)
};

struct Answer {
  Question question;
  bool ok = true;
  std::string data;
  Entries entries;
  std::vector<Layout> layouts;  ///< For a Spawn, that of the new world.
  MUSTER_FIELDS(question, ok, data, entries, layouts)
};

/// A step in one rank's dealings with its PMI or PMIx server.
struct ClientEvent {
  enum class Kind : std::uint8_t { kConnected, kFinalised, kAborted, kUnserved, kServerFailed };
  Kind kind = Kind::kConnected;
  ProcessId process;
  int abort_code = 0;
  std::string complaint;  ///< Why it cannot be served.
  MUSTER_FIELDS(kind, process, abort_code, complaint)
};

/// The PMIx server is ready for this world's ranks.
struct WorldRegistered {
  WorldId world{};
  MUSTER_FIELDS(world)
};

/// A world's name is its PMI store's and its PMIx namespace. MPICH names files in /dev/shm after
/// it, so it differs for each launch; Open MPI reads the number after the @.
std::string world_name(std::string_view launch_name, WorldId world);
std::optional<WorldId> parse_world_name(std::string_view launch_name, std::string_view name);

}  // namespace muster::wire
