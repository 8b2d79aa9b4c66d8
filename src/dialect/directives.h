#pragma once

#include <string_view>
#include <vector>

#include "dialect/request.h"

namespace muster::dialect {

/// The words of one #SBATCH or #PBS line, without their quotes.
struct Directive {
  std::string place;  ///< "job.sh:3"
  Strings words;
};

/// Reads the directives before the script's first command. Any later one gets a warning.
Result<std::vector<Directive>> read_directives(model::Dialect dialect, std::string_view saved,
                                               std::string_view file_name, Strings& warnings);

/// Slurm's if the script has any #SBATCH line, or else PBS's if it has any #PBS line.
model::Dialect dialect_of(std::string_view saved);

/// Applies each directive, and gives its place to whatever warning or error comes of it.
Result<void> apply_directives(const std::vector<Directive>& directives, Strings& warnings,
                              const std::function<Result<void>(const Strings&)>& apply);

/// The script with its #! line first: one that `shell` names, or the one that it has among its
/// opening comments, or else one for `usual_shell`.
std::string with_interpreter(std::string script, std::string_view shell,
                             std::string_view usual_shell);

}  // namespace muster::dialect
