#pragma once

#include <string_view>

#include "dialect/request.h"

/// The options of qsub, which are TORQUE's wherever PBS Pro's differ.
namespace muster::dialect::pbs {

/// "27", "27.server" or "27[3].server". "27[]" is the whole array.
Result<model::JobName> parse_job_id(std::string_view text);

/// What follows the options: the script, or with "--" a program and its arguments.
Result<Strings> read_operands(const Strings& words, const Context& context);

/// The script's directives, overridden by `words`, all on top of `start`.
Result<Request> read_request(std::string_view saved, std::string_view file_name,
                             const Strings& words, const Context& context,
                             Request start = {.exports = {.all = false}});

std::string list_qsub_flags();

}  // namespace muster::dialect::pbs
