#pragma once

#include <string>

#include "dialect/request.h"

namespace muster::dialect::pbs {

/// "90" is seconds; also "M:S", "H:M:S" and "D:H:M:S".
Result<Duration> parse_time(std::string_view text);

/// "2000" is bytes. Gives MiB, rounded up.
Result<std::uint64_t> parse_size(std::string_view text);

/// The lists of -l, in the forms of TORQUE and of PBS Pro. A later value of a resource wins.
class Resources {
 public:
  /// Reads "nodes=2:ppn=4,walltime=1:00:00".
  Result<void> read(std::string_view list, Request& request);

  /// Shares out what was asked for the whole job, now that its size is known.
  void finish(model::JobSpec& job) const;

 private:
  Result<void> read_one(const std::string& name, std::string_view value, Request& request);

  std::optional<std::uint64_t> job_memory_mib_;
  std::optional<std::uint32_t> job_cpus_;
  Strings features_;
};

}  // namespace muster::dialect::pbs
