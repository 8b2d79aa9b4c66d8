#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/spec.h"

namespace muster::dialect {

/// Which of the caller's variables a job gets.
struct Exports {
  bool all = true;
  Strings names;
  Environment settings;

  /// Adds "NAME,NAME=VALUE,NAME='a,b'".
  void add(std::string_view list);
  Environment applied_to(const Environment& caller) const;
};

/// The parsed options of sbatch or qsub: the job, and how to submit it.
struct Request {
  /// Which of a PBS job's two files takes both streams.
  enum class Join : std::uint8_t { kNeither, kStdout, kStderr };

  model::JobSpec spec;
  Exports exports;
  Environment container;  ///< The variables of model/container.h.
  Strings warnings;
  std::string shell;
  Strings arguments;
  std::optional<std::uint32_t> umask;
  std::optional<std::vector<int>> propagated_limits;  ///< If not set, all but that on cores.
  Join join = Join::kNeither;
  bool wait = false;
  bool is_quiet = false;
  bool is_parsable = false;
  bool is_test = false;
  bool is_interactive = false;
};

/// The environment and the time against which a request is parsed.
struct Context {
  const Environment& environment;
  Instant now;
};

/// A count of nodes, tasks or CPUs.
Result<std::uint32_t> parse_amount(std::string_view text);

tl::unexpected<Error> not_valid(std::string_view what, std::string_view text,
                                std::string_view like);

}  // namespace muster::dialect
