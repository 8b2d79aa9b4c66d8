#pragma once

#include <pmix_server.h>

#include <optional>
#include <set>
#include <string>

#include "base/error.h"
#include "wire/messages.h"
#include "wire/mpi_messages.h"

namespace muster::shepherd::pmix {

/// Describes worlds to OpenPMIx, as namespaces, and translates between its names and ours.
class Worlds {
 public:
  Worlds(std::string launch_name, std::string host, std::string scratch_directory);

  /// Starts OpenPMIx's server threads, which make the calls in `module`.
  Result<void> start_server(pmix_server_module_t& module) const;

  /// A world with no ranks here is registered so that ours can connect to it. Repeats are ignored.
  Result<void> add(const wire::StartWorld& world);
  void forget(WorldId world);

  // These two may be called on any thread.
  pmix_proc_t to_pmix(ProcessId process) const;
  std::optional<ProcessId> from_pmix(const pmix_proc_t& process) const;

 private:
  std::string launch_name_;
  std::string host_;
  std::string scratch_;
  std::set<WorldId> registered_;
};

}  // namespace muster::shepherd::pmix
