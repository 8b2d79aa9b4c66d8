#pragma once

#include "client/client.h"
#include "wire/ticket.h"

/// The user's end of a terminal inside a job.
namespace muster::command {

struct TerminalListener {
  os::Fd socket;
  wire::Ticket ticket;  ///< With which the job's end connects.
};

Result<TerminalListener> listen_for_terminal(const client::Client& cluster);

/// Passes keys and output until the shell exits. Gives its exit code, or nothing if the job has
/// gone without one. With `owns_job`, leaving early cancels the job.
std::optional<int> run_console(client::Client& cluster, JobId job, bool owns_job,
                               TerminalListener listener);

/// Runs `command` on a terminal on a node of a running job, and gives its exit code.
Result<int> open_terminal_in(client::Client& cluster, JobId job, const std::string& node,
                             const Strings& command);

}  // namespace muster::command
