#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/fields.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "model/hosts.h"
#include "model/placement.h"
#include "resource/binding.h"

namespace muster::model {

inline constexpr std::uint32_t kMaxRanks = 10'000'000;

/// One of the programs that make up a world.
struct Program {
  Strings arguments;
  std::uint32_t ranks = 0;  ///< 0 for as many as there are slots.
  std::string directory;    ///< Empty for the caller's.
  Environment variables;    ///< On top of the job's.
  MUSTER_FIELDS({1, arguments}, {2, ranks}, {3, directory}, {4, variables})
};

/// Where to run, and how to get there.
struct HostOptions {
  Hosts hosts;               ///< Empty for those of the enclosing job, or else this machine.
  std::string host_file;     ///< Read in place of `hosts`.
  Strings remote_shell;      ///< Empty for the batch system's own way, or else ssh.
  std::uint32_t spares = 0;  ///< How many of the last hosts to hold back.
  std::optional<Duration> launch_timeout;
  Duration lost_after = 30s;
  std::uint32_t fan_out = 32;
};

struct OutputOptions {
  bool label = false;
  std::string directory;  ///< If set, each rank's streams go to files in it.
  bool forward_input = true;

  /// If set, gives a rank's label in place of "[3] ".
  std::function<std::string(ProcessId)> label_of;
  /// If set, gives the file for one of a rank's streams, or nothing for our own.
  std::function<std::string(ProcessId, bool is_stderr)> file_of;
  bool append = false;
};

/// All that `muster run` or `mpirun` was asked.
struct Launch {
  std::vector<Program> programs;
  HostOptions where;
  std::uint32_t per_host = 0;
  std::optional<std::uint32_t> cpus_per_rank;  ///< Defaults to the enclosing job's.
  Mapping mapping = Mapping::kBlock;
  resource::Binding binding;
  bool oversubscribe = false;

  Environment variables;  ///< Set for every rank, even if they would otherwise be hidden.
  /// Likewise, but each value is one of %r (the rank), %l (its local rank), %h (its host's number),
  /// %n (its host's name), %g (all the ranks there) and %c (how many CPUs they have).
  Environment rank_variables;
  bool serves_mpi = true;  ///< False for another launcher's daemons, which PMI would mislead.
  OutputOptions output;

  bool shrink = false;
  bool skip_checks = false;
  std::uint32_t restarts = 0;
  std::uint32_t requeues = 0;
  bool keep_going = false;
  bool crash_stacks = true;
  std::optional<Duration> hang_after;
  Duration warn_after = 30min;
  std::optional<Duration> time_limit;
  std::string report_file;
  bool roll_call_only = false;
};

}  // namespace muster::model
