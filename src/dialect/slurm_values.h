#pragma once

#include <string_view>

#include "dialect/request.h"

/// The values of Slurm's options.
namespace muster::dialect::slurm {

/// "90" is minutes. Rounds up to whole minutes, and gives 0 for no limit.
Result<Duration> parse_time(std::string_view text);

/// How long --immediate waits, which is a second if it has no value.
Result<Duration> parse_immediate(std::string_view text);

/// "2000" is MiB.
Result<std::uint64_t> parse_memory(std::string_view text);

/// "2", or the range "2-4".
Result<void> read_nodes(std::string_view text, model::Component& component);

/// Lowers a number of nodes that is above the number of tasks, with Slurm's warning.
void cut_nodes_to_tasks(Request& request);

/// "SOCKETS[:CORES[:THREADS]]", where "*" is any number.
Result<resource::Geometry> parse_geometry(std::string_view text);

/// Gives the nodes with their repeats. "n1*4" is four.
Result<Strings> read_node_file(std::string_view path);

/// A list of nodes, with repeats. One that has a slash names a file of them.
Result<Strings> read_node_list(std::string_view text);

Result<void> read_hint(std::string_view text, model::Component& component);

/// The list of --propagate. Gives the limits by the kernel's numbers.
Result<std::vector<int>> parse_limit_names(std::string_view text);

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
