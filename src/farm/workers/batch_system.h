#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace muster::farm {

/// The commands by which a farm gets and gives up allocations. All of its jobs bear one name.
class BatchSystem {
 public:
  virtual ~BatchSystem() = default;

  /// Takes the script on stdin, and prints the job's id.
  virtual Strings submit() const = 0;

  /// Prints the id of each of our jobs that is queued or running.
  virtual Strings list() const = 0;

  virtual Strings cancel(const Strings& ids) const = 0;
};

/// `submit_command` is the user's sbatch or qsub, with its options.
Result<std::unique_ptr<BatchSystem>> batch_system_for(const Strings& submit_command,
                                                      const std::string& job_name);

/// The job ids among the lines that a command printed. Sites add banners and warnings.
Strings job_ids_in(std::string_view output);

/// The part of an id that every command prints alike: PBS may shorten the server's name.
std::string job_number(std::string_view id);

}  // namespace muster::farm
