#pragma once

#include <cstdint>
#include <functional>
#include <map>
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
  std::uint32_t ranks = 0;          ///< 0 for as many as there are slots.
  std::string directory;            ///< Empty for the caller's.
  Environment variables;            ///< On top of the job's.
  std::uint32_t cpus_per_rank = 0;  ///< 0 for the launch's.
  resource::GpuBinding gpus;
  MUSTER_FIELDS({1, arguments}, {2, ranks}, {3, directory}, {4, variables}, {5, cpus_per_rank},
                {6, gpus})
};

/// Where to run, and how to get there.
struct HostOptions {
  /// Empty for those of the enclosing job, or else this machine. A name may be repeated, and ranks
  /// then follow the order of the entries.
  Hosts hosts;
  bool is_sequential = false;               ///< Each entry takes one rank, whatever its slots.
  std::map<std::string, HostShare> shares;  ///< By host, for a step. Otherwise it has all there is.
  std::string host_file;                    ///< Read in place of `hosts`.
  Strings remote_shell;                     ///< Empty for the batch system's own way, or else ssh.
  std::uint32_t spares = 0;                 ///< How many of the last hosts to hold back.
  std::optional<Duration> launch_timeout;
  Duration lost_after = 30s;
  std::uint32_t fan_out = 32;
};

/// What the ranks of the first world read.
struct InputOptions {
  enum class Readers : std::uint8_t { kNone, kOne, kAll };
  Readers readers = Readers::kNone;  ///< Who gets the leader's input.
  std::uint32_t rank = 0;            ///< For kOne.
  std::string file;  ///< If set, each rank opens it, with %t, %n and %N as in srun's patterns.

  bool is_forwarded_to(std::uint32_t one) const {
    return readers == Readers::kAll || (readers == Readers::kOne && one == rank);
  }
  MUSTER_FIELDS({1, readers}, {2, rank}, {3, file})
};

/// Programs that run beside each rank, with its variables.
struct TaskHooks {
  std::string prolog;  ///< It may print "export NAME=VALUE", "unset NAME" and "print TEXT".
  std::string epilog;
  MUSTER_FIELDS({1, prolog}, {2, epilog})
};

struct OutputOptions {
  bool label = false;
  std::string directory;  ///< If set, each rank's streams go to files in it.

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
  bool for_torch = false;  ///< Each rank is told what torchrun would tell it.

  std::uint32_t universe_size = 0;  ///< 0 for the number of slots.
  bool inherits_variables = true;
  Environment variables;  ///< Set for every rank, even if they would otherwise be hidden.
  std::optional<std::uint32_t> step;  ///< Its number, if it is an srun in a Muster job.
  bool is_slurm_step = false;         ///< Each rank is told about itself as srun would tell it.
  TaskHooks hooks;
  bool serves_mpi = true;  ///< False for another launcher's daemons, which PMI would mislead.
  InputOptions input{.readers = InputOptions::Readers::kOne};
  OutputOptions output;

  bool takes_idle_cpus = false;  ///< Even where the enclosing job names fewer tasks by default.
  bool shrink = false;
  bool skip_checks = false;
  std::uint32_t restarts = 0;
  bool restarts_on_hang = false;
  std::uint32_t requeues = 0;
  bool keep_going = false;
  std::optional<Duration> wait_for_rest;  ///< How long ranks may run on once one has ended.
  bool crash_stacks = true;
  std::optional<Duration> hang_after;
  Duration warn_after = 30min;
  std::optional<Duration> time_limit;
  std::string report_file;
  bool roll_call_only = false;
};

}  // namespace muster::model
