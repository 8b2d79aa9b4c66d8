#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "client/client.h"
#include "dialect/flags.h"

/// What the stand-ins for Slurm's and PBS's commands share.
namespace muster::command {

/// Reads a command's arguments, and prints its messages as the original would.
class Shim {
 public:
  /// `usage` follows the name in the help.
  Shim(std::string_view name, std::string_view usage) : name_(name), usage_(usage) {}

  /// Gives the operands, and prints any warnings. For --help or --version, it prints that and
  /// exits.
  Result<Strings> read(const dialect::Flags& flags, const Strings& arguments,
                       dialect::Operands operands = dialect::Operands::kMixWithFlags) const;

  /// Likewise, for a command that takes no operands.
  Result<void> read_only_flags(const dialect::Flags& flags, const Strings& arguments) const;

  /// Prints "sbatch: error: ..." or "qsub: ..." on stderr, and returns `exit_code`.
  int fail(const Error& error, int exit_code = 1) const;
  void say(std::string_view text) const;
  void warn(const Strings& warnings) const;

  /// Prints the help or the version, and exits, if the first argument asks for either.
  void answer_questions(const Strings& arguments, const std::string& flag_list) const;

  Result<client::Client> open_cluster() const;

 private:
  bool is_slurm() const { return name_.starts_with('s'); }

  std::string_view name_;
  std::string_view usage_;
};

}  // namespace muster::command
