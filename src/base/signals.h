#pragma once

#include <string>

#include "base/fields.h"

namespace muster {

/// "SIGSEGV", or "signal 42".
std::string signal_name(int signal);

/// "SIGSEGV (segmentation fault)".
std::string describe_signal(int signal);

/// Whether the signal reports a fault of the program itself, and not a request from outside.
bool is_crash_signal(int signal);

/// Whether this is a signal that a user or a batch system sends to end a process.
bool is_request_to_end(int signal);

/// How a process ended: by a signal, or else with an exit code.
struct ExitStatus {
  int code = 0;
  int signal = 0;

  bool ok() const { return code == 0 && signal == 0; }

  /// What a shell would put in $?.
  int shell_code() const { return signal != 0 ? 128 + signal : code; }

  /// "exited with status 3", "was killed by SIGKILL".
  std::string text() const;

  friend bool operator==(const ExitStatus&, const ExitStatus&) = default;
  MUSTER_FIELDS({1, code}, {2, signal})
};

}  // namespace muster
