#pragma once

#include <string_view>

#include "request/dialect/flags.h"
#include "request/dialect/order.h"

namespace muster::request::slurm {

/// The options that sbatch, salloc and srun share. Whatever is read later wins.
class Options {
 public:
  explicit Options(const Caller& caller) : caller_(caller) {}
  Options(const Options&) = delete;

  Order& order() { return order_; }

  /// They change this object. A command puts its own before them.
  Flags flags();

  /// Reads SBATCH_TIMELIMIT and its kin, for the prefix "SBATCH_".
  Result<void> read_variables(std::string_view prefix);

  /// A new source begins, which may give the memory in another way than the last one did.
  void begin_source() { memory_option_ = ""; }

  /// Works out what depends on several options, such as the GPUs of each node.
  Result<Order> finish();

 private:
  Flag::Apply set_memory(std::string_view option, std::optional<std::uint64_t>& target);
  void share_out_gpus();

  Caller caller_;
  Order order_;
  std::string_view memory_option_;
  std::optional<std::uint32_t> gpus_;
  std::optional<std::uint32_t> gpus_per_task_;
  std::optional<std::uint32_t> cpus_per_gpu_;
  std::optional<std::uint32_t> tasks_per_gpu_;
  std::optional<std::uint32_t> least_cpus_;
  std::optional<std::uint64_t> memory_per_gpu_;
};

/// What sbatch's command line says before the script has been read.
struct BatchLine {
  std::optional<std::string> wrap;
  Strings operands;  ///< The script, and its arguments.
};

Result<BatchLine> read_batch_line(const Strings& words, const Caller& caller);

/// The script's directives, overridden by SBATCH_* variables, overridden by `words`.
Result<Order> read_batch_order(std::string_view saved, std::string_view file_name,
                               const Strings& words, const Caller& caller);

std::string list_batch_flags();

}  // namespace muster::request::slurm
