#pragma once

#include <cstdint>
#include <string>

#include "farm/list/needs.h"
#include "model/launch.h"

namespace muster::farm {

/// Where a farm's tasks come from.
struct Source {
  enum class Kind : std::uint8_t { kCommands, kValues, kRange, kFiles, kCsv };
  Kind kind = Kind::kCommands;
  std::string name;  ///< A path, "-" for stdin, a range or a glob.
  Strings command;   ///< The template, unless the lines are commands.
};

/// All that `muster farm` was asked.
struct Request {
  Source source;
  NeedOptions need_options;
  std::uint32_t retries = 0;
  Environment container;  ///< The variables of model/container.h.

  model::HostOptions where;
  std::uint32_t slots_per_host = 0;  ///< 0 for each host's own.
  bool skip_checks = false;
  Strings submit_command;  ///< sbatch or qsub, if the farm is to get its own allocations.
  std::uint32_t max_allocations = 4;

  std::string journal;  ///< Empty for one that is named after the command.
  bool fresh = false;
  bool repair = false;

  bool quiet = false;
  std::string output_directory;
  std::string report_file;
};

}  // namespace muster::farm
