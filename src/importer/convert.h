#pragma once

#include <map>

#include "importer/slurm_file.h"

namespace muster::importer {

struct Sources {
  std::string slurm_conf;  ///< gres.conf and topology.conf are looked for beside it.
  std::string accounts;    ///< What `sacctmgr dump` wrote. This and `qos` are empty for none.
  std::string qos;         ///< What `sacctmgr --parsable2 list qos` printed.
  Strings login_hosts;
  std::string own_host;  ///< What "localhost" stands for.
};

/// What Slurm has in its configuration, and Muster in its queue.
struct Marks {
  std::map<std::string, std::string> drained;  ///< Nodes, with the reasons.
  Strings stopped_queues;
  Strings closed_queues;
  std::uint64_t first_job_id = 1;
};

struct Conversion {
  std::string toml;
  std::vector<Note> notes;  ///< For every setting that `toml` or `marks` does not have as it stood.
  Marks marks;
  std::string state_folder;  ///< Slurm's.
};

/// Refuses a file that is malformed or contradicts itself, with its line.
Result<Conversion> convert(const Sources& sources, const ReadFile& read);

}  // namespace muster::importer
