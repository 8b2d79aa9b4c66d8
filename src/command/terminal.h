#pragma once

/// `muster shell` is an ordinary job, whose script opens a terminal and connects back. The daemons
/// carry none of its bytes, and can restart under it.
namespace muster::command {

/// Holds the ticket: the key and the addresses. Only its owner can read a job's environment.
inline constexpr const char* kTerminalVariable = "MUSTER_TERMINAL_TICKET";

/// A frame's first byte.
enum TerminalFrame : char {
  kBytes = 'b',
  kWindow = 'w',  ///< To the job: "ROWS COLUMNS". The first one starts the shell.
  kTaken = 't',   ///< From the job: the last input has gone in, and more may be sent.
  kExit = 'x',    ///< From the job: the shell's exit code.
};

}  // namespace muster::command
