#pragma once

#include <string_view>

#include "dialect/flags.h"
#include "dialect/request.h"

namespace muster::dialect::slurm {

/// The options that sbatch, salloc and srun share. Whatever is read later wins.
class Options {
 public:
  explicit Options(const Context& context) : context_(context) {}
  Options(const Options&) = delete;

  Request& request() { return request_; }

  /// The flags write into this object. A command puts its own flags before them.
  Flags flags();

  /// Reads SBATCH_TIMELIMIT and its kin, for the prefix "SBATCH_".
  Result<void> read_variables(std::string_view prefix);

  /// A new source begins, which may give the memory in another way than the last one did.
  void begin_source() { memory_option_ = ""; }

  /// Works out what depends on several options, such as the number of nodes.
  Result<Request> finish();

 private:
  Flag::Apply set_memory(std::string_view option, std::optional<std::uint64_t>& target);
  Flags cpu_flags();
  Flags gpu_flags();

  Context context_;
  Request request_;
  std::string_view memory_option_;
  bool spreads_ = false;
};

/// Adds a further component to a heterogeneous job, which lasts as long as the longest asks to.
Result<void> add_component(Request& whole, const Request& part);

/// What sbatch's command line says before the script has been read.
struct BatchLine {
  std::optional<std::string> wrap;
  Strings operands;  ///< The script, and its arguments.
};

Result<BatchLine> read_batch_line(const Strings& words, const Context& context);

/// The script's directives, overridden by SBATCH_* variables, overridden by `words`.
Result<Request> read_batch_request(std::string_view saved, std::string_view file_name,
                                   const Strings& words, const Context& context);

std::string list_batch_flags();

}  // namespace muster::dialect::slurm
