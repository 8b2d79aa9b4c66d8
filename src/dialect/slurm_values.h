#pragma once

#include <string_view>

#include "dialect/request.h"

/// The values of Slurm's options.
namespace muster::dialect::slurm {

/// "90" is minutes. Rounds up to whole minutes, and gives 0 for no limit.
Result<Duration> parse_time(std::string_view text);

/// "2000" is MiB.
Result<std::uint64_t> parse_memory(std::string_view text);

/// Reads a count of nodes. For a range, it gives the lower bound.
Result<std::uint32_t> parse_nodes(std::string_view text);

/// "2", or "v100:2".
Result<std::uint32_t> parse_gpus(std::string_view text);

/// "now", "now+30" (seconds) or "now-2days", in lower case.
std::optional<Instant> parse_from_now(std::string_view text, Instant now);

/// "18:30", "now+1hour", "tomorrow", "2031-03-09T18:30" and the like.
Result<Instant> parse_begin(std::string_view text, Instant now);

/// "B:USR1@90".
Result<model::Warning> parse_signal_option(std::string_view text);

/// "a&b". An item may be a choice, "a|b".
Result<Strings> parse_constraint(std::string_view text);

Result<void> read_gres(std::string_view text, Request& request);
Result<void> read_dependency(std::string_view text, Request& request);
/// Adds to the mail types that were named before.
Result<void> read_mail_type(std::string_view text, Request& request);
void read_export(std::string_view text, Request& request);

}  // namespace muster::dialect::slurm
