#pragma once

#include "client/job_text.h"
#include "client/listing.h"
#include "command/options.h"

/// What the commands that talk to a cluster share.
namespace muster::command {

inline constexpr int kRefused = 1;
inline constexpr int kUnreachable = 75;
inline constexpr int kReaderGone = 141;  ///< As a shell reports SIGPIPE.

/// Prints "muster: ..." on stderr.
void say(const std::string& note);

Result<client::Client> open_cluster();

/// Complains, and gives the exit code for the client's last failure.
int give_up(const client::Client& cluster, const Error& error);

/// The pause of a command that follows something. False if the reader of stdout has gone, which a
/// command with nothing to write would otherwise never learn.
[[nodiscard]] bool sleep_while_stdout_is_read(Duration pause);

/// "12", "15_3", or as qsub prints it: "15[3].head".
Result<model::JobName> parse_job_operand(std::string_view text);

/// Reads at least one job, from operands such as "12 14,15_3".
Result<model::JobNames> parse_job_names(const Strings& operands);

/// Opens a cluster that must have these jobs, and so never starts a new personal one.
Result<client::Client> open_cluster_for(const model::JobNames& names);

/// Parses a command line whose operands are jobs, opens the cluster, and leaves the rest to `body`.
int with_jobs(const Syntax& syntax, const Strings& arguments,
              const std::function<int(client::Client&, const model::JobNames&)>& body);

/// Waits for the jobs, and says why any did not complete. Gives the first such job's exit code.
int await_jobs(client::Client& cluster, const model::JobNames& names);

}  // namespace muster::command
